// Keeps the job that is shown, and the list of recent ones, up to date.

import { call, get, jobPath, parse, pause } from "./api.js";
import { state, update } from "./state.js";
import { closeJob, isAbandoned, shortfallOf, stopUpload } from "./upload.js";

const RECENT_JOBS = 10;
const MOST_NAMES = 1000; // of each list, which is all that one answer can hold

async function withShortfall(job) {
  if (isAbandoned(job)) job = await parse(await closeJob(job.id));
  return { ...job, shortfall: shortfallOf(job) };
}

export async function followJob(id, signal) {
  for (let isFirst = true; ; isFirst = false) {
    const job = await withShortfall(await get(`${jobPath(id)}?limit=${MOST_NAMES}`, signal));
    signal.throwIfAborted();
    const controls = { model: job.model, strength: job.options.strength, activity: "" };
    update(isFirst ? { job, ...controls } : { job });
    if (job.finished) return;
    await pause(400);
  }
}

let listing = new AbortController();

export async function followRecentJobs() {
  listing.abort();
  const { signal } = (listing = new AbortController());
  try {
    for (;;) {
      const jobs = await get(`jobs?limit=${RECENT_JOBS}`, signal);
      const recent = await Promise.all(jobs.map(withShortfall));
      signal.throwIfAborted();
      update({ recent, recentError: "" });
      if (recent.every((job) => job.finished)) return;
      await pause(1500);
    }
  } catch (error) {
    if (!signal.aborted) update({ recent: [], recentError: error.message });
  }
}

export function cancelJob(id) {
  stopUpload(id);
  return call(`${jobPath(id)}/cancel`, { method: "POST" });
}

export const resultsOf = (job) => ({ path: `${jobPath(job.id)}/results`, name: `${job.model}.zip` });

// A link cannot carry a key, so with one the page has to fetch the archive before it can be saved.
export async function saveResults(job) {
  const { path, name } = resultsOf(job);
  const activity = "Fetching the results…";
  update({ activity });
  try {
    const href = URL.createObjectURL((await call(path)).body);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  } finally {
    if (state.activity === activity) update({ activity: "" });
  }
}
