// Draws one photo, before and after, or with the mask that is being brushed over it.

import { about } from "../catalogue.js";
import { paintStrokes } from "../mask.js";
import { $, offer, point, say, set } from "./elements.js";

const BRUSH_CANVAS_SIDE = 1500;

export function timingOf({ original, result }) {
  const size = `${original.width} × ${original.height}${result.mask ? ", with your mask," : ""}`;
  const [total, server] = [result.milliseconds, result.serverMilliseconds].map(Math.round);
  return `${size} in ${total} ms, of which ${server} ms on the server`;
}

function drawComparison({ original, result, activity, divider, zoomed, scrolled, draft }) {
  point($("before"), "src", original.file);
  point($("after"), "src", result?.file);
  set($("divider"), { valueAsNumber: divider });
  set($("zoom"), { ariaPressed: String(zoomed) });
  set($("viewport"), { tabIndex: zoomed ? 0 : -1 });
  const classes = { zoomed, outdated: activity, "original-only": draft || !result };
  for (const [name, isOn] of Object.entries(classes)) $("compare").classList.toggle(name, Boolean(isOn));
  const { width, height } = original;
  for (const [name, value] of Object.entries({ width, height, divider, scrolled })) {
    $("compare").style.setProperty(`--${name}`, value);
  }
}

function drawBrush({ original: { width, height }, draft, brushSize }) {
  const scale = BRUSH_CANVAS_SIDE / Math.max(width, height);
  set($("strokes"), { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  paintStrokes($("strokes"), draft, { background: "transparent", colour: "#ff2d8a" });
  set($("brush-size"), { valueAsNumber: brushSize });
  for (const id of ["undo", "apply"]) set($(id), { disabled: !draft.length });
}

function drawCredit(sample) {
  set($("credit"), { hidden: !sample });
  if (!sample) return;
  const { author, change, licence } = sample;
  const [words, link] = $("credit").children;
  const facts = [author && `by ${author}`, change && `was ${change}`, !licence && "in the public domain"];
  say(words, `This sample is ${facts.filter(Boolean).join(", and ")}.${licence ? " Its licence:" : ""}`);
  say(link, licence?.name);
  point(link, "href", licence?.url);
}

export function drawPhoto(state) {
  const { view, photo, original, activity, strokes, draft } = state;
  set($("photo"), { hidden: view !== "photo" || !original });
  if ($("photo").hidden) return;
  drawComparison(state);
  if (draft) drawBrush(state);
  for (const id of ["strokes", "brush-tools"]) set($(id), { hidden: !draft });

  const result = activity || draft ? null : state.result;
  const foundNothing = Boolean(result && !result.hasSubject);
  const message = `No ${about(result?.model).subject} was found, so the photo is unchanged.`;
  say($("nothing-found"), foundNothing && `${message} You can brush a mask over what should change.`);
  set($("brush"), {
    textContent: strokes.length ? "Edit the mask" : "Brush a mask",
    className: foundNothing ? "primary" : "",
    hidden: Boolean(draft),
  });
  set($("remove-mask"), { hidden: Boolean(draft) || !strokes.length });
  offer($("save-mask"), result?.mask);
  offer($("download"), foundNothing ? null : result?.file);
  drawCredit(photo.sample);
}
