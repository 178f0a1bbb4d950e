// Draws the job that is shown, and the list of recent ones.

import { about } from "../catalogue.js";
import { resultsOf } from "../jobs.js";
import { $, percent, point, repeat, say, set } from "./elements.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

function titleOf({ model, options: { strength, result, ...rest } }) {
  const others = Object.entries({ ...rest, result: result === "picture" ? null : result });
  const given = others.filter(([, value]) => value !== null).map((option) => option.join("="));
  return [`${model} at ${percent(strength)}`, ...given].join(", ");
}

function countsOf(job) {
  const verb = { cancelled: "Cancelled after", failed: "Failed after" }[job.status] ?? "Done";
  return [
    `${verb} ${job.succeeded + job.failed} of ${job.total}`,
    job.failed && `${job.failed} failed`,
    job.without_subject && `${job.without_subject} with no ${about(job.model).subject}`,
    job.skipped && `${job.skipped} skipped as not pictures`,
  ].filter(Boolean).join(", ");
}

// `upload` is this page's own, if the job has one.
export function progressOf(job, upload) {
  const { shortfall, open } = job;
  if (open && upload?.active) return `Uploaded ${upload.sent} of ${upload.chosen}. ${countsOf(job)}`;
  if (open) return `${countsOf(job)} so far. The job is open for more files`;
  if (!shortfall) return countsOf(job);
  return `Only ${shortfall.arrived} of ${shortfall.chosen} arrived. ${countsOf(job)}`;
}

function drawNames(section, lines, count) {
  set(section, { hidden: !count });
  repeat(section.querySelector("ul"), lines, say);
  say(section.querySelector("p"), count > lines.length && `And ${count - lines.length} more.`);
}

export function drawJob({ job, uploads }) {
  set($("job"), { hidden: !job });
  if (!job) return;
  const upload = uploads[job.id];
  const isUploading = job.open && Boolean(upload?.active);
  const [value, max] = isUploading ? [upload.sent, upload.chosen] : [job.succeeded + job.failed, job.total];
  say($("job-title"), titleOf(job));
  set($("progress"), { max: max || 1, value });

  drawNames($("failures"), job.failures.map(({ name, cause }) => `${name}: ${cause}`), job.failed);
  drawNames($("unchanged"), job.no_subject, job.without_subject);
  say($("unchanged").querySelector("h3"), `Unchanged, as no ${about(job.model).subject} was found`);

  const { path, name } = resultsOf(job);
  point($("results"), "href", path);
  set($("results"), { download: name, hidden: !(job.finished && job.succeeded) });
  set($("cancel"), { hidden: Boolean(job.finished) });
  set($("close"), { hidden: !job.open || isUploading });
}

export function drawRecentJobs({ job: shown, recent, recentError, uploads }) {
  set($("recent"), { hidden: !(recent.length || recentError) });
  say($("recent-error"), recentError);
  repeat($("recent-jobs"), recent, (row, job) => {
    const [link, progress, time] = row.children;
    const isShown = job.id === shown?.id;
    point(link, "href", `#${job.id}`);
    set(link, { textContent: titleOf(job), ariaCurrent: String(isShown) });
    say(progress, progressOf(isShown ? shown : job, uploads[job.id]));
    say(time, WHEN.format(new Date(job.created)));
  });
}
