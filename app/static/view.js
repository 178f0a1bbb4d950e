// The page's elements. Whatever comes from a user or the server is set as text.

export const $ = (id) => document.getElementById(id);

export function show(section) {
  for (const id of ["welcome", "single", "batch"]) $(id).hidden = id !== section;
}

export function showError(error) {
  $("error").textContent = error?.message ?? "";
  $("error").hidden = !error;
  if (error?.status === 401) {
    $("key-form").hidden = false;
    $("key").focus();
  }
}

export function showCommand(command) {
  $("curl").textContent = command;
  $("command").hidden = !command;
}

export function point(element, attribute, target) {
  URL.revokeObjectURL(element[attribute]);
  element[attribute] = target instanceof Blob ? URL.createObjectURL(target) : target;
}

export function offer(target, name) {
  point($("download"), "href", target);
  Object.assign($("download"), { download: name, hidden: false, onclick: null });
}
