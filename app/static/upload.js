// Sends many files as a job, a part at a time. That goes on while the page shows something else.
//
// The server cannot know how many files were meant to come. So the browser stores a record of each
// upload until it is complete, and a later visit can tell that it was cut short.

import { authorization, call, formOf, jobPath, parse } from "./api.js";
import { jobCommand } from "./curl.js";
import { checkReadable } from "./files.js";
import { state, update } from "./state.js";
import { browserStorage } from "./storage.js";

const FIRST_PART_FILES = 10; // parts then double in size, so that the first results come soon
const MOST_PART_FILES = 200;
const MOST_PART_BYTES = 32 * 2 ** 20;

const recordOf = (id) => browserStorage.get(`upload/${id}`);
const keepRecord = (id, record) => browserStorage.set(`upload/${id}`, record);
const memberCount = (job) => job.total + job.skipped; // a zip counts as the files in it

function change(id, values) {
  update({ uploads: { ...state.uploads, [id]: { ...state.uploads[id], ...values } } });
}

function post(path, fields, idempotencyKey, request) {
  const headers = { "Idempotency-Key": idempotencyKey };
  return call(path, { method: "POST", body: formOf(fields), headers, ...request });
}

function nextPart(files, sent) {
  const count = Math.min(Math.max(sent, FIRST_PART_FILES), MOST_PART_FILES);
  let bytes = 0;
  return files
    .slice(sent, sent + count)
    .filter((file, index) => (bytes += file.size) <= MOST_PART_BYTES || index === 0);
}

async function sendParts(id, files) {
  const { key, controller: { signal } } = state.uploads[id];
  for (let sent = 0, members = 0; sent < files.length; ) {
    const part = nextPart(files, sent);
    keepRecord(id, { chosen: files.length, sent, members, underWay: part.length });
    await Promise.all(part.map(checkReadable));
    const fields = part.map((file) => ["files", file]);
    members = memberCount(await parse(await post(`${jobPath(id)}/files`, fields, sent, { key, signal })));
    change(id, { sent: (sent += part.length) });
  }
  keepRecord(id, null);
}

export const closeJob = (id, key) => call(`${jobPath(id)}/close`, { method: "POST", key });

async function sendAndClose(id, files) {
  const { key, controller } = state.uploads[id];
  const report = (error) => controller.signal.aborted || change(id, { error: error.message });
  await sendParts(id, files).catch(report);
  // After a failure too, so that what has arrived can be downloaded.
  if (!controller.signal.aborted) await closeJob(id, key).catch(report);
  change(id, { active: false });
}

// Returns the job's id as soon as there is one.
export async function startUpload(files, stopRetrying) {
  const fields = { model: state.model, strength: state.strength };
  const unique = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const answer = await post("jobs", Object.entries({ ...fields, open: true }), unique, { stopRetrying });
  const { id } = await parse(answer);
  change(id, {
    active: true,
    chosen: files.length,
    sent: 0,
    key: answer.key, // the job belongs to this key, even if another is entered
    controller: new AbortController(),
    command: jobCommand(fields, files, `${fields.model}.zip`),
  });
  sendAndClose(id, files);
  return id;
}

export const activeUploads = () => Object.keys(state.uploads).filter((id) => state.uploads[id].active);

export const stopUpload = (id) => state.uploads[id]?.controller.abort();

// For when the page is left. Should this request fail, `isAbandoned` has the next visit repeat it.
export function abandonUpload(id) {
  const record = recordOf(id);
  stopUpload(id);
  if (record) keepRecord(id, { ...record, abandoned: true });
  const request = { method: "POST", headers: authorization(state.uploads[id].key), keepalive: true };
  fetch(`${jobPath(id)}/close`, request).catch(() => {});
}

export const isAbandoned = (job) => job.open && Boolean(recordOf(job.id)?.abandoned);

// { arrived, chosen } if this browser's upload to the job is incomplete, and otherwise null.
export function shortfallOf(job) {
  const record = recordOf(job.id);
  if (!record) return null;
  // The last part may have been stored though its answer never came.
  const arrived = record.sent + (memberCount(job) > record.members ? record.underWay : 0);
  return arrived < record.chosen ? { arrived, chosen: record.chosen } : null;
}
