// Shell commands that do what the page did, and stop with an error if the server refuses.

import { state } from "./state.js";

const quote = (word) => (/^[\w@=./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
const words = (...list) => list.map(quote).join(" ");
const address = (path) => quote(new URL(path, document.baseURI).href);
const curl = () => (state.key ? 'curl -fsS -H "Authorization: Bearer $MIXERGAN_API_KEY"' : "curl -fsS");

// curl has its own quoting inside -F, and would leave a file's folders out of its name.
function filePart(field, path) {
  const escaped = path.replace(/["\\]/g, "\\$&");
  return words("-F", `${field}=@"./${escaped}"${path.includes("/") ? `;filename="${escaped}"` : ""}`);
}

export function photoCommand({ file, sample }, path, resultName, maskName) {
  const source = sample ? `curl -fsS ${address(sample.path)} |\n` : "";
  const body = maskName
    ? `${sample ? "-F file=@-" : filePart("file", file.name)} ${filePart("mask", maskName)}`
    : words("--data-binary", sample ? "@-" : `@./${file.name}`);
  return `${source}${curl()} ${address(path)} ${body} ${words("-o", `./${resultName}`)}`;
}

export function jobCommand(fields, files, resultName) {
  const parts = [
    ...Object.entries(fields).map((field) => words("--form-string", field.join("="))),
    ...files.map((file) => filePart("files", file.name)),
  ];
  return [
    `answer=$(${curl()} ${address("jobs")} ${parts.join(" ")})`,
    `job=${address("jobs/")}$(printf %s "$answer" | cut -d '"' -f 4)`,
    `while ${curl()} "$job" | grep '"finished":null' >/dev/null; do sleep 1; done`,
    `${curl()} "$job/results" ${words("-o", `./${resultName}`)}`,
  ].join(" &&\n");
}
