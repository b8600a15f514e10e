// A picture to work on: a stored image, or a file that is dropped, pasted or chosen.

import { pictureOf, post } from "./api.js";
import { h } from "./dom.js";
import { shortName } from "./format.js";
import { tell, whileBusy } from "./notices.js";

export const storedPicture = (image) => ({
  image,
  title: shortName(image.key),
  url: pictureOf(image, true),
  width: image.width,
  height: image.height,
});

/** The server draws it, since a browser cannot read every format and may turn one differently. */
async function pictureFrom(file, mostBytes) {
  if (file.size > mostBytes) {
    const limit = `${mostBytes / 2 ** 20} MiB`;
    throw new Error(
      `${file.name} is over the limit of ${limit}: use a smaller copy, or \`gcsearch add\`.`,
    );
  }
  // An empty file or a folder fails here, rather than as a request that seems to get no answer.
  const start = await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => null);
  if (!start?.byteLength)
    throw new Error(`${file.name} is empty or a folder. \`gcsearch add\` takes folders.`);
  const preview = await whileBusy(`Reading ${file.name}`, () => post("previews", {}, file));
  return { file, title: file.name, ...preview };
}

/** Gives `use` each picture that is dropped or pasted until `signal`. Returns a file chooser. */
export function acceptPictures({ overview, signal }, use) {
  async function take(files) {
    if (files.length > 1) tell("Taking the first picture. `gcsearch add` takes many at once.");
    if (files.length) use(await pictureFrom(files[0], overview.most_upload_bytes));
  }

  const on = (type, hear) => document.addEventListener(type, hear, { signal });
  const highlight = (isOver) => document.body.classList.toggle("dropping", isOver);
  on("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    highlight(true);
  });
  on("dragleave", (event) => highlight(event.relatedTarget !== null));
  on("drop", (event) => {
    event.preventDefault();
    highlight(false);
    take(event.dataTransfer.files);
  });
  on("paste", (event) => take(event.clipboardData.files));

  return () => h("input", { type: "file", onchange: (event) => take(event.target.files) }).click();
}
