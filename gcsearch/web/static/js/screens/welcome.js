// What a newcomer sees while the collection is empty.

import { post } from "../api.js";
import { h } from "../dom.js";
import { openEditor } from "../editor.js";
import { quoted } from "../format.js";
import { whileBusy } from "../notices.js";
import { acceptPictures } from "../pictures.js";
import { collectionLink, refresh } from "../route.js";
import { button, heading, icon, primary } from "../widgets.js";

const way = (symbol, title, explanation, ...actions) =>
  h(
    "section.card.stack",
    {},
    icon(symbol),
    h("h2", {}, title),
    h("p.quiet", {}, explanation),
    actions,
  );

const shellWord = (text) => (/^[\w:.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

async function drawDemo({ currentTarget }) {
  currentTarget.disabled = true;
  try {
    const collection = await whileBusy("Making the demo", async (meter) =>
      meter.follow(await post("demo")),
    );
    location.assign(collectionLink(collection));
  } finally {
    currentTarget.disabled = false;
  }
}

export function welcomeScreen(view) {
  const { collection, collections } = view.overview;
  const choose = acceptPictures(view, (picture) => openEditor(picture, view.overview));
  const others = collections.filter((name) => name !== collection);
  const option = collection === "default" ? "" : ` --collection ${shellWord(collection)}`;
  return h(
    "div.page.stack.welcome",
    {},
    heading(
      "h1",
      "Show it a thing, and it finds that thing in all your images",
      `The collection ${quoted(collection)} has no images yet. There are three ways to start.`,
    ),
    h(
      "div.ways",
      {},
      way(
        "picture",
        "Try the demo",
        "A small catalogue of drawn scenes, in a collection of its own. Box one bicycle, and see the others found.",
        primary(button("plus", "Draw the catalogue", drawDemo)),
      ),
      way(
        "folder",
        "Add your images",
        "Run this in a terminal. The files stay where they are.",
        h("div.code", {}, h("pre", {}, `gcsearch add FOLDER${option}`)),
        button("retrain", "Look again", refresh),
      ),
      way(
        "upload",
        "Start with one picture",
        "Drop or paste it anywhere on this page, and box the object. It is then looked for in the images that you add.",
        button("upload", "Choose a picture", choose),
      ),
    ),
    others.length > 0 &&
      h(
        "section.stack",
        {},
        h("h2", {}, "Or open another collection"),
        h(
          "div.row",
          {},
          others.map((name) => h("a.button", { href: collectionLink(name) }, name)),
        ),
      ),
  );
}
