// All that the page shows. The other modules change it with `update`, and view/ draws it.

export const state = {
  view: "gallery", // or "photo" or "job"
  activity: "", // what the view is waiting for, such as "Translating…"
  error: "",
  retries: [], // { cause, attempt } of each call that is being repeated
  dragging: false,

  key: "", // only ever one that the server has accepted
  keyProblem: "",

  models: [], // as GET /models lists them
  model: "horse2zebra",
  strength: 1,

  photo: null, // { file, sample }
  original: null, // the photo in a format that this browser shows
  result: null, // see photo.js
  divider: 50, // in percent of the frame's width
  zoomed: false,
  scrolled: 0, // pixels of the zoomed picture that are left of the frame
  strokes: [], // of the mask in use. See mask.js
  draft: null, // the strokes of a mask that is being brushed
  brushSize: 0.08,

  job: null, // as GET /jobs/{id} gives it, with the `shortfall` of an upload that was cut short
  recent: [], // the same, from GET /jobs
  recentError: "",
  uploads: {}, // this page's, by job id. See upload.js
};

const changes = new EventTarget();

export function update(values) {
  Object.assign(state, values);
  changes.dispatchEvent(new Event("change"));
}

export const onChange = (listener) => changes.addEventListener("change", listener);

export const nextChange = () =>
  new Promise((resolve) => changes.addEventListener("change", resolve, { once: true }));
