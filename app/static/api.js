// Calls to the server that served this page. They wait out an outage, and wait for a missing key.

import { nextChange, state, update } from "./state.js";

const PATIENCE = 15_000; // milliseconds, for an answer that takes the server no work
const LONGEST_PAUSE = 3000;
const MOST_BROKEN_TRANSFERS = 3;

const UNREACHABLE = "The server cannot be reached.";
const BROKEN_TRANSFER = "The server is running, but the transfer keeps breaking off. A file may be too large.";

export class Refusal extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The server answered ${status}.`);
    this.status = status;
    // An answer with no `error` is a proxy's. The other 503s are about a model that cannot run.
    this.isTemporary =
      [502, 503, 504].includes(status) && [undefined, "Busy", "StorageError"].includes(problem.error);
  }
}

export const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

export function authorization(key) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(key)); // a header holds only bytes
  return key ? { Authorization: `Bearer ${bytes}` } : {};
}

async function send(path, { key, headers, signal, timeout, ...request }) {
  const signals = [signal, timeout && AbortSignal.timeout(timeout)].filter(Boolean);
  const answer = await fetch(path, {
    ...request,
    headers: { ...headers, ...authorization(key) },
    signal: AbortSignal.any(signals),
  });
  if (!answer.ok) throw new Refusal(answer.status, await answer.json().catch(() => ({})));
  return { headers: answer.headers, body: await answer.blob() };
}

const isServerUp = () => send("healthz", { timeout: PATIENCE }).then(Boolean, () => false);

// Repeats the request until it is answered, so it has to be safe to repeat. A `signal` ends the
// call at once, and `stopRetrying` lets an attempt that is under way finish.
export async function callWithKey(key, path, { stopRetrying, ...request } = {}) {
  const retry = { cause: "", attempt: 0 };
  const otherRetries = () => state.retries.filter((other) => other !== retry);
  try {
    for (let brokenTransfers = 0; ; ) {
      try {
        return await send(path, { ...request, key });
      } catch (error) {
        request.signal?.throwIfAborted();
        if (error instanceof Refusal && !error.isTemporary) throw error;
        // Browsers give the same TypeError for a server that is down and for one that hangs up.
        brokenTransfers = error instanceof TypeError && (await isServerUp()) ? brokenTransfers + 1 : 0;
        if (brokenTransfers === MOST_BROKEN_TRANSFERS) throw new Error(BROKEN_TRANSFER);
        retry.cause = error instanceof Refusal ? error.message : UNREACHABLE;
      }
      retry.attempt++;
      update({ retries: [...otherRetries(), retry] });
      await pause(Math.min(500 * retry.attempt, LONGEST_PAUSE));
      stopRetrying?.throwIfAborted();
    }
  } finally {
    if (retry.attempt) update({ retries: otherRetries() });
  }
}

// The same, but if the key is refused it asks for another, and goes on with that.
export async function call(path, { key = state.key, ...request } = {}) {
  try {
    return { key, ...(await callWithKey(key, path, request)) };
  } catch (error) {
    if (error.status !== 401) throw error;
  }
  if (key === state.key) {
    update({ key: "", keyProblem: state.keyProblem || "This server needs an API key." });
  }
  while (!state.key) await nextChange();
  request.stopRetrying?.throwIfAborted();
  return call(path, request);
}

export const parse = async ({ body }) => JSON.parse(await body.text());

export const get = (path, signal) => call(path, { signal, timeout: PATIENCE }).then(parse);

export function formOf(fields) {
  const form = new FormData();
  for (const field of fields) form.append(...field);
  return form;
}

export const jobPath = (id) => `jobs/${encodeURIComponent(id)}`;
