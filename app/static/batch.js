// Many photos, as a job.

import { call, curl, pause, persist, session } from "./api.js";
import { $, offer, show, showCommand, showError } from "./view.js";

const BATCH_FILES = 200;
const BATCH_BYTES = 32 * 2 ** 20;

function post(path, entries, key) {
  const body = new FormData();
  for (const entry of entries) body.append(...entry);
  return persist(path, { method: "POST", body, headers: { "Idempotency-Key": key } });
}

function report(verb, done, total, rest = "") {
  Object.assign($("progress"), { max: total || 1, value: done });
  $("status").textContent = `${verb} ${done} of ${total}${rest}`;
}

export async function submit(files, model, strength, signal) {
  const fields = Object.entries({ model, strength });
  const named = files.map((file) => `files=@"${file.name.replace(/["\\]/g, "\\$&")}"`);
  const form = [...fields.map((field) => field.join("=")), ...named.slice(0, 20)];
  const more = files.length > 20 ? `  # and ${files.length - 20} more files` : "";
  showCommand(curl("jobs", ...form.flatMap((field) => ["-F", field])) + more);
  $("failures").replaceChildren();
  report("Uploaded", 0, files.length);
  show("batch");

  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const { id } = await post("jobs", [...fields, ["open", true]], key);
  adopt(id);
  try {
    for (let sent = 0; sent < files.length; ) {
      const batch = [];
      for (let bytes = 0; sent < files.length && batch.length < BATCH_FILES && bytes < BATCH_BYTES; ) {
        batch.push(["files", files[sent]]);
        bytes += files[sent++].size;
      }
      await post(`jobs/${id}/files`, batch, String(sent));
      signal.throwIfAborted();
      report("Uploaded", sent, files.length);
    }
  } finally {
    await persist(`jobs/${id}/close`, { method: "POST" }); // what has arrived is still translated
  }
  await follow(id, signal);
}

// The job's id goes into the address, so that the page can be closed and opened again.
function adopt(id) {
  const path = `jobs/${encodeURIComponent(id)}`;
  history.replaceState(null, "", `#${id}`);
  $("cancel").onclick = () => call(`${path}/cancel`, { method: "POST" }).catch(showError);
  $("cancel").hidden = false;
  return path;
}

// A link cannot carry a key, so with one the page fetches the archive itself when it is wanted.
function offerResults(path, name) {
  offer(path, name);
  if (!session.key) return;
  $("download").onclick = (event) => {
    event.preventDefault();
    const save = (blob) => (offer(blob, name), $("download").click());
    call(path).then((answer) => answer.blob()).then(save, showError);
  };
}

export async function follow(id, signal) {
  const path = adopt(id);
  for (;;) {
    const job = await persist(path, { signal });
    show("batch");
    const verb = job.status === "cancelled" ? "Cancelled after" : "Done";
    const failed = job.failed ? `, ${job.failed} failed` : "";
    const skipped = job.skipped ? `, ${job.skipped} skipped as not pictures` : "";
    report(verb, job.succeeded + job.failed, job.total, failed + skipped);
    const line = ({ name, cause }) =>
      Object.assign(document.createElement("li"), { textContent: `${name}: ${cause}` });
    $("failures").replaceChildren(...job.failures.map(line));
    showError(job.error && new Error(job.error));
    $("cancel").hidden = Boolean(job.finished);
    if (job.finished) return job.succeeded && offerResults(`${path}/results`, `${job.model}.zip`);
    await pause(300);
  }
}
