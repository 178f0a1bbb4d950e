// Connects the page's controls to the state.

import { about } from "./catalogue.js";
import { chosenFiles, transferredFiles } from "./files.js";
import { cancelJob, saveResults } from "./jobs.js";
import { tryKey } from "./key.js";
import { showAddress, takeFiles, trySample } from "./navigation.js";
import { onChange, state, update } from "./state.js";
import { tabStorage } from "./storage.js";
import { abandonUpload, activeUploads, closeJob } from "./upload.js";
import { $ } from "./view/elements.js";
import { drawPage } from "./view/page.js";

const showError = (error) => update({ error: error.message });

function retranslate(values) {
  update(values);
  if (state.view === "photo" && state.photo) showAddress();
}

// Choosing files
$("pick").onclick = () => $("files").click();
$("pick-folder").onclick = () => $("folder").click();
$("files").onchange = $("folder").onchange = ({ target }) => {
  takeFiles(chosenFiles(target));
  target.value = "";
};
document.onpaste = document.ondrop = (event) => {
  const transfer = event.clipboardData ?? event.dataTransfer;
  update({ dragging: false });
  if (!transfer.types.includes("Files")) return;
  event.preventDefault();
  transferredFiles(transfer).then(takeFiles, () => update({ error: "That folder cannot be read." }));
};
document.ondragover = document.ondragleave = (event) => {
  event.preventDefault();
  update({ dragging: event.type === "dragover" });
};

// Settings
$("model").onchange = ({ target }) => retranslate({ model: target.value });
$("strength").oninput = ({ target }) => update({ strength: target.valueAsNumber });
$("strength").onchange = () => retranslate();
$("sample").onclick = trySample;
$("cards").onclick = ({ target }) => {
  const model = target.closest("button")?.value;
  if (!model) return;
  update({ model });
  if (about(model).sample) trySample();
  else $("files").click();
};
$("key-form").onsubmit = async (event) => {
  event.preventDefault();
  const previous = state.key;
  if (!(await tryKey($("key").value))) return;
  $("key-form").reset();
  if (previous && previous !== state.key) showAddress(); // another key has other jobs
};

// Comparing
$("divider").oninput = ({ target }) => update({ divider: target.valueAsNumber });
$("zoom").onclick = () => {
  update({ zoomed: !state.zoomed });
  const { scrollWidth, scrollHeight, clientWidth, clientHeight } = $("viewport");
  $("viewport").scrollTo((scrollWidth - clientWidth) / 2, (scrollHeight - clientHeight) / 2);
};
$("viewport").onscroll = ({ target }) => update({ scrolled: target.scrollLeft });
$("viewport").onpointermove = ({ pointerType, buttons, movementX, movementY }) => {
  if (pointerType === "mouse" && buttons && !state.draft) $("viewport").scrollBy(-movementX, -movementY);
};

// Brushing a mask
function pointOf({ clientX, clientY }) {
  const { left, top, width } = $("strokes").getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / width];
}
$("strokes").onpointerdown = (event) => {
  if (event.button || !event.isPrimary) return;
  $("strokes").setPointerCapture(event.pointerId);
  update({ draft: [...state.draft, { size: state.brushSize, points: [pointOf(event)] }] });
};
$("strokes").onpointermove = (event) => {
  if (!(event.isPrimary && $("strokes").hasPointerCapture(event.pointerId))) return;
  const { size, points } = state.draft.at(-1);
  update({ draft: state.draft.with(-1, { size, points: [...points, pointOf(event)] }) });
};
$("brush").onclick = () => update({ draft: state.strokes });
$("brush-size").oninput = ({ target }) => update({ brushSize: target.valueAsNumber });
$("undo").onclick = () => update({ draft: state.draft.slice(0, -1) });
$("discard").onclick = () => update({ draft: null });
$("apply").onclick = () => {
  const across = state.draft.flatMap(({ points }) => points.map(([x]) => x));
  const middle = Math.round((100 * across.reduce((sum, x) => sum + x)) / across.length);
  const divider = Math.min(Math.max(middle, 0), 100); // or "Before" may cover all of the edit
  retranslate({ strokes: state.draft, draft: null, divider });
};
$("remove-mask").onclick = () => retranslate({ strokes: [] });

// Jobs
$("cancel").onclick = () => cancelJob(state.job.id).catch(showError);
$("close").onclick = () => closeJob(state.job.id).catch(showError);
$("results").onclick = (event) => {
  if (!state.key) return;
  event.preventDefault();
  saveResults(state.job).catch(showError);
};

// Coming and going
window.onhashchange = showAddress;
document.onclick = ({ target }) => {
  if (target.href === location.href) showAddress(); // a link to where the page is changes no hash
};
window.onpageshow = (event) => event.persisted && showAddress();
window.onbeforeunload = (event) => {
  if (activeUploads().length) event.preventDefault(); // the browser then asks before it leaves
};
window.onpagehide = () => {
  activeUploads().forEach(abandonUpload);
  const { key, model, strength } = state;
  tabStorage.set("settings", { key, model, strength });
};

onChange(() => drawPage(state));
update(tabStorage.get("settings"));
showAddress();
