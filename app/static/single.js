// One photo, before and after.

import { call, curl } from "./api.js";
import { $, offer, point, show, showCommand } from "./view.js";

const previews = new WeakMap();

export async function translate(file, model, strength, signal) {
  const route = `translate/${encodeURIComponent(model)}`;
  const post = (path) => call(path, { method: "POST", body: file, signal });
  const path = strength === 1 ? route : `${route}?strength=${strength}`;
  $("status").textContent = "Translating…";

  const start = performance.now();
  const answer = await post(path);
  const result = await answer.blob();
  const total = performance.now() - start;
  // The server draws the original too, as browsers cannot show HEIC or TIFF.
  if (!previews.has(file)) {
    previews.set(file, await (await post(`${route}?strength=0&max_side=2048`)).blob());
  }
  point($("before"), "src", previews.get(file));
  point($("after"), "src", result);
  await $("after").decode();
  signal.throwIfAborted();

  const stages = (answer.headers.get("Server-Timing") ?? "").matchAll(/dur=([\d.]+)/g);
  const working = [...stages].reduce((sum, [, time]) => sum + Number(time), 0);
  const size = `${$("after").naturalWidth} × ${$("after").naturalHeight}`;
  $("status").textContent =
    `${size} in ${Math.round(total)} ms, of which ${Math.round(working)} ms on the server`;
  const suffix = result.type.replace("image/", "").replace("jpeg", "jpg");
  const name = `${file.name.replace(/\.[^.]*$/, "")}-${model}.${suffix}`;
  offer(result, name);
  showCommand(curl(path, "--data-binary", `@./${file.name}`, "-o", `./${name}`));
  show("single");
}
