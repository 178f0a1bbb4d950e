// Translates one photo.

import { call, formOf } from "./api.js";
import { photoCommand } from "./curl.js";
import { checkReadable } from "./files.js";
import { maskFile } from "./mask.js";
import { state, update } from "./state.js";

export function choosePhoto(file, sample = null) {
  update({ photo: { file, sample }, original: null, result: null, strokes: [], draft: null, zoomed: false });
}

export async function chooseSample(sample, signal) {
  const { body } = await call(sample.path, { signal });
  choosePhoto(new File([body], sample.name), sample);
}

// The picture with its upright size, or null if this browser cannot show it.
async function measured(file) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(file) });
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  URL.revokeObjectURL(image.src);
  return image.naturalWidth ? { file, width: image.naturalWidth, height: image.naturalHeight } : null;
}

async function shownByServer(file, route, signal) {
  const { body } = await call(`${route}?strength=0`, { method: "POST", body: file, signal });
  const original = await measured(body);
  if (!original) throw new Error("This browser cannot show so large a photo. Send it in a zip.");
  return original;
}

function serverMilliseconds(headers) {
  const stages = (headers.get("Server-Timing") ?? "").matchAll(/dur=([\d.]+)/g);
  return [...stages].reduce((sum, [, time]) => sum + Number(time), 0);
}

export async function translatePhoto(signal) {
  const { photo, model, strength, strokes } = state;
  const route = `translate/${encodeURIComponent(model)}`;
  const path = strength === 1 ? route : `${route}?strength=${strength}`;
  await checkReadable(photo.file);
  const mask = strokes.length ? await maskFile(strokes, state.original) : null;
  const form = mask ? formOf([["file", photo.file], ["mask", mask]]) : photo.file;

  const start = performance.now();
  const { headers, body } = await call(path, { method: "POST", body: form, signal });
  const milliseconds = performance.now() - start;
  // Most browsers cannot show HEIC or TIFF.
  const original =
    state.original ?? (await measured(photo.file)) ?? (await shownByServer(photo.file, route, signal));
  signal.throwIfAborted();

  const stem = photo.file.name.replace(/\.[^.]*$/, "");
  const name = `${stem}-${model}.${body.type.replace("image/", "").replace("jpeg", "jpg")}`;
  const maskName = `${stem}-mask.png`;
  const result = {
    file: new File([body], name, { type: body.type }),
    mask: mask && new File([mask], maskName, { type: mask.type }),
    model,
    hasSubject: headers.get("X-Subject-Area") !== "0",
    milliseconds,
    serverMilliseconds: serverMilliseconds(headers),
    command: photoCommand(photo, path, name, mask && maskName),
  };
  update({ original, result });
}
