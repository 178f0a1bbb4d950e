// The address says which view is shown: the gallery, #photo, or # and a job's id.

import { get } from "./api.js";
import { about } from "./catalogue.js";
import { isLonePhoto } from "./files.js";
import { followJob, followRecentJobs } from "./jobs.js";
import { choosePhoto, chooseSample, translatePhoto } from "./photo.js";
import { state, update } from "./state.js";
import { startUpload } from "./upload.js";

let current = new AbortController();

// Shows the view and runs its `work`, in place of what was running.
async function start(view, activity, work) {
  current.abort();
  const { signal } = (current = new AbortController());
  update({ view, activity, error: "", job: null });
  try {
    if (view === "gallery" || !state.models.length) await listModels(signal);
    await work(signal);
    if (!signal.aborted) update({ activity: "" });
  } catch (error) {
    if (!signal.aborted) update({ activity: "", error: error.message, result: null });
  }
}

async function listModels(signal) {
  const models = await get("models", signal);
  const chosen = models.find(({ name }) => name === state.model) ?? models[0];
  update({ models, model: chosen?.name ?? state.model });
}

function go(hash) {
  if (location.hash !== hash) history.pushState(null, "", hash);
  showAddress();
}

export function showAddress() {
  if (location.hash === "#photo" && !state.photo) history.replaceState(null, "", location.pathname);
  const place = location.hash.slice(1);
  if (!place) start("gallery", "", () => {});
  else if (place === "photo") start("photo", "Translating…", translatePhoto);
  else start("job", "Loading the job…", (signal) => followJob(place, signal));
  followRecentJobs();
}

export function takeFiles(files) {
  if (!files.length) return update({ error: "That folder has no files." });
  if (isLonePhoto(files)) {
    choosePhoto(files[0]);
    return go("#photo");
  }
  start("job", "Starting a job…", async (signal) => {
    const id = await startUpload(files, signal);
    if (signal.aborted) followRecentJobs();
    else go(`#${id}`);
  });
}

export function trySample() {
  const { sample } = about(state.model);
  update({ photo: null, original: null, result: null });
  start("photo", "Loading the sample…", async (signal) => {
    await chooseSample(sample, signal);
    go("#photo");
  });
}
