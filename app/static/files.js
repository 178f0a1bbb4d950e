// The files that were dropped, pasted or chosen. One inside a folder is named by its path.

const named = (file, path) => new File([file], path);

export const chosenFiles = (input) =>
  [...input.files].map((file) => named(file, file.webkitRelativePath || file.name));

async function filesInside(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [named(file, entry.fullPath.slice(1))];
  }
  const reader = entry.createReader();
  const found = [];
  for (;;) { // each read gives only some of the entries
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    for (const child of entries) found.push(await filesInside(child));
  }
}

// Call this in the event's handler itself: the browser empties the transfer when that returns.
export async function transferredFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const lists = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesInside(entry) : [item.getAsFile()];
  });
  return (await Promise.all(lists)).flat();
}

// Sending a file that has gone fails with no cause in Chromium, and never ends in Firefox.
export async function checkReadable(file) {
  try {
    await file.slice(0, 1).arrayBuffer();
  } catch {
    throw new Error(`${file.name} cannot be read. It may have been moved or changed since it was chosen.`);
  }
}

export const isLonePhoto = (files) => files.length === 1 && !/\/|\.zip$/i.test(files[0].name);
