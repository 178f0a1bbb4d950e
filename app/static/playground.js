// Connects the page's controls.

import { call, session } from "./api.js";
import { follow, submit } from "./batch.js";
import { translate } from "./single.js";
import { $, show, showCommand, showError } from "./view.js";

let photo; // the one that a change of model or strength applies to
let current = new AbortController();

// Runs `work` in place of whatever was running.
async function start(work) {
  current.abort();
  const { signal } = (current = new AbortController());
  showError(null);
  $("download").hidden = $("cancel").hidden = true;
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    showError(error);
    $("status").textContent = "";
    showCommand("");
    show("welcome");
  }
}

async function listModels() {
  if ($("model").length) return;
  const models = await (await call("models")).json();
  const option = ({ name }) => new Option(name, name, false, name === "horse2zebra");
  $("model").replaceChildren(...models.map(option));
}

function take(files) {
  if (!files.length) return;
  photo = files.length === 1 && !/\.zip$/i.test(files[0].name) ? files[0] : undefined;
  history.replaceState(null, "", location.pathname);
  start(async (signal) => {
    await listModels();
    const choice = [$("model").value, $("strength").valueAsNumber, signal];
    await (photo ? translate(photo, ...choice) : submit(files, ...choice));
  });
}

function resume() {
  if (photo) return take([photo]);
  start(async (signal) => {
    await listModels();
    if (location.hash) await follow(location.hash.slice(1), signal);
  });
}

$("pick").onclick = () => $("files").click();
$("files").onchange = () => {
  take([...$("files").files]);
  $("files").value = "";
};
$("sample").onclick = () =>
  start(async () => take([new File([await (await call("static/sample.jpg")).blob()], "horse.jpg")]));
document.onpaste = (event) => take([...event.clipboardData.files]);
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type === "drop") take([...event.dataTransfer.files]);
};

$("model").onchange = $("strength").onchange = () => photo && take([photo]);
$("strength").oninput = () => ($("strength-value").textContent = `${Math.round(100 * $("strength").value)}%`);
$("divider").oninput = () => $("compare").style.setProperty("--at", `${$("divider").value}%`);
$("key-form").onsubmit = (event) => {
  event.preventDefault();
  session.key = $("key").value.trim();
  resume();
};

resume();
