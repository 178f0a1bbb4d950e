// Changes elements, and only where they differ, so that focus and selections survive a redraw.
// Whatever comes from a user or the server is set as text.

export const $ = (id) => document.getElementById(id);

export function set(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (element[name] !== value) element[name] = value;
  }
}

// For an element that is hidden while it has nothing to say.
export const say = (element, text) => set(element, { textContent: text || "", hidden: !text });

const targets = new WeakMap();

// Points a link or an image at an address or a file, or at nothing.
export function point(element, attribute, target) {
  if (targets.get(element) === target) return;
  targets.set(element, target);
  URL.revokeObjectURL(element[attribute]);
  if (target) element[attribute] = target instanceof Blob ? URL.createObjectURL(target) : target;
  else element.removeAttribute(attribute);
}

export function offer(link, file) {
  point(link, "href", file);
  set(link, { download: file?.name ?? "", hidden: !file });
}

// Gives the list one child for each item. New ones are copies of the template that it names.
export function repeat(list, items, draw) {
  const template = $(list.dataset.template).content.firstElementChild;
  const children = [...list.children];
  for (const spare of children.slice(items.length)) spare.remove();
  items.forEach((item, n) => draw(children[n] ?? list.appendChild(template.cloneNode(true)), item));
}

export const percent = (share) => `${Math.round(100 * share)}%`;
