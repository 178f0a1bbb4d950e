// Calls to the server that served this page, and the same calls as curl commands.

export const session = { key: "" };

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function call(path, { headers = {}, ...request } = {}) {
  if (session.key) headers.Authorization = `Bearer ${session.key}`;
  const answer = await fetch(path, { headers, ...request });
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => ({}));
  throw new Refusal(problem.detail ?? `The server answered ${answer.status}.`, answer.status);
}

// For calls that are safe to repeat: rides out a restart or a busy moment.
export async function persist(path, request = {}) {
  for (let attempt = 0; ; attempt++) {
    try {
      return await (await call(path, request)).json();
    } catch (error) {
      const passing = error instanceof TypeError || [502, 503, 504].includes(error.status);
      if (!passing || attempt === 10) throw error;
      await pause(1000 * (attempt + 1));
    }
  }
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

const quote = (word) => (/^[\w@=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

export function curl(path, ...words) {
  const key = session.key ? ['-H "Authorization: Bearer $MIXERGAN_API_KEY"'] : [];
  const address = new URL(path, document.baseURI).href;
  return ["curl", ...key, ...[address, ...words].map(quote)].join(" ");
}
