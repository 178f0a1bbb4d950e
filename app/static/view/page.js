// Draws the whole page from the state.

import { about } from "../catalogue.js";
import { $, percent, point, repeat, say, set } from "./elements.js";
import { drawJob, drawRecentJobs, progressOf } from "./job.js";
import { drawPhoto, timingOf } from "./photo.js";

function drawKey({ key, keyProblem }) {
  const wasHidden = $("key-form").hidden;
  set($("key-form"), { hidden: !(key || keyProblem) });
  say($("key-problem"), keyProblem);
  set($("key-accepted"), { hidden: !key || Boolean(keyProblem) });
  if (wasHidden && keyProblem) $("key").focus();
}

function drawControls({ models, model, strength }) {
  const names = new Set([...models.map(({ name }) => name), model]); // a job's model may be gone
  repeat($("model"), [...names], (option, name) => set(option, { value: name, textContent: name }));
  set($("model"), { value: model });
  set($("strength"), { valueAsNumber: strength });
  say($("strength-value"), percent(strength));
  const { sample } = about(model);
  set($("sample"), { textContent: sample ? "Try a sample" : "No sample for this model", disabled: !sample });
}

function drawCard(card, { name, error }) {
  const { summary, sample } = about(name);
  set(card, { value: name });
  point(card.querySelector("img"), "src", sample?.path);
  set(card.querySelector("img"), { hidden: !sample });
  set(card.querySelector(".no-sample"), { hidden: Boolean(sample) });
  say(card.querySelector("strong"), name);
  say(card.querySelector(".summary"), summary);
  say(card.querySelector(".problem"), error);
}

function statusOf(state) {
  if (state.activity && state.keyProblem && !state.key) return "This goes on once a key is accepted.";
  if (state.activity) return state.activity;
  if (state.job) return progressOf(state.job, state.uploads[state.job.id]);
  return state.view === "photo" && state.result ? timingOf(state) : "";
}

function commandOf({ view, activity, draft, result, job, uploads }) {
  return view === "photo" ? !activity && !draft && result?.command : uploads[job?.id]?.command;
}

export function drawPage(state) {
  document.body.classList.toggle("dragging", state.dragging);
  drawKey(state);
  drawControls(state);

  const [retry] = state.retries.toSorted((a, b) => b.attempt - a.attempt);
  say($("retry"), retry && `${retry.cause} Trying again, attempt ${retry.attempt}…`);
  say($("error"), state.error || state.job?.error || state.uploads[state.job?.id]?.error);
  set($("status"), { textContent: statusOf(state) });

  set($("gallery"), { hidden: state.view !== "gallery" });
  const withSampleFirst = (a, b) => !about(a.name).sample - !about(b.name).sample;
  repeat($("cards"), state.models.toSorted(withSampleFirst), drawCard);
  drawPhoto(state);
  drawJob(state);
  drawRecentJobs(state);

  say($("curl"), commandOf(state));
  set($("command"), { hidden: $("curl").hidden });
}
