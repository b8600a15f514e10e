// The images nearest to a picture, and the class that they vote for.

import { browse, get, post } from "../api.js";
import { openComparison } from "../comparison.js";
import { fill, h, latest, shortcuts } from "../dom.js";
import { Drawing } from "../drawing.js";
import { counted, percent } from "../format.js";
import { Gallery } from "../gallery.js";
import { progressMeter, tell, whileBusy } from "../notices.js";
import { acceptPictures, storedPicture } from "../pictures.js";
import { go, link } from "../route.js";
import { frame, tile } from "../tile.js";
import { button, emptyState, heading, icon, primary } from "../widgets.js";

let dropped; // It is stored nowhere, so it lasts only as long as the page.

const similarTo = (image) => go("similar", { image: image.id });

export async function similarScreen(view) {
  const choose = acceptPictures(view, (picture) => {
    dropped = picture;
    go("similar", { file: picture.title });
  });
  const { image, file } = view.settings;
  if (image) return neighbours(storedPicture(await get(`images/${Number(image)}`)), view);
  if (file && file === dropped?.title) return neighbours(dropped, view);

  const gallery = new Gallery(
    (item) => tile(item, { onopen: () => similarTo(item.image) }),
    view.signal,
  );
  await gallery.show(browse());
  const explanation =
    "Pick an image, or drop in a picture. A dropped picture is not added to the collection.";
  return h(
    "div.desk.stack",
    {},
    h(
      "header.row",
      {},
      heading("h1", "More like this", explanation),
      primary(button("upload", "Choose a picture", choose)),
    ),
    gallery.element,
  );
}

function neighbours(picture, { signal }) {
  const drawing = new Drawing(picture, [], () => search());
  const hint = h("p.quiet.small");
  const prediction = h("section.card.stack", { hidden: true });
  const waiting = h("div");
  const compare = ({ image }) => openComparison(image, picture, drawing.regions.length > 0);
  const gallery = new Gallery(
    (near) => tile(near, { figure: near.distance.toFixed(2), onopen: () => compare(near) }),
    signal,
  );
  shortcuts({ s: () => gallery.focused && similarTo(gallery.focused.image) }, signal);

  async function ask() {
    const box = drawing.regions.at(-1)?.box;
    const whole = h("button.link", { onclick: () => drawing.replace([]) }, "Use the whole picture");
    fill(hint, box ? ["Looking inside the box. ", whole] : "Drag a box to look at one part of it.");
    const meter = progressMeter("Comparing");
    fill(waiting, meter.element);
    try {
      return await meter.follow(
        await post("likeness/neighbours", { stored: picture.image?.id, box }, picture.file),
      );
    } finally {
      meter.element.remove();
    }
  }

  const search = latest(ask, (answer) => {
    fill(prediction, verdict(answer.prediction, compare)).hidden = false;
    gallery.show(
      [answer.nearest].values(),
      emptyState("search", "There is no other image", "Add some with `gcsearch add`."),
    );
  });

  async function learn({ currentTarget }) {
    currentTarget.disabled = true;
    try {
      const learned = await whileBusy("Learning weights", async (meter) =>
        meter.follow(await post("likeness/training")),
      );
      tell(
        `Learned from ${counted(learned.images, "labelled image")}; ${percent(learned.zero_weights)} of the weights are zero.`,
      );
      if (!signal.aborted) await search();
    } finally {
      currentTarget.disabled = false;
    }
  }

  search();
  return h(
    "div.desk.likeness",
    {},
    h(
      "aside.stack",
      {},
      h(
        "section.card.stack",
        {},
        h(
          "div.row",
          {},
          h("h2.grow", { title: picture.image?.key }, picture.title),
          h("a.button", { href: link("similar") }, icon("picture"), "Another"),
        ),
        drawing.element,
        hint,
      ),
      prediction,
    ),
    h(
      "div.stack",
      {},
      h(
        "header.row",
        {},
        heading(
          "h1",
          "Nearest images",
          "A copy is at 0, an unrelated image at about 1. Open one to see why.",
        ),
        button("retrain", "Learn weights", learn, {
          title: "Learn from the labels which parts of each image matter",
        }),
      ),
      waiting,
      gallery.element,
    ),
  );
}

function verdict(prediction, compare) {
  if (!prediction) {
    const teach = h("a", { href: link("teach") }, "Label a few images");
    return heading("h2", "No class to predict", [
      teach,
      " of each kind, and the likeliest appears here.",
    ]);
  }
  const { label, confidence, voters } = prediction;
  return [
    h(
      "div.stack.tight",
      {},
      h("p.quiet.small", {}, "Predicted class"),
      h("h2.predicted", {}, label),
    ),
    h("progress", { value: confidence, "aria-label": "Confidence" }),
    h("p.quiet.small", {}, `${percent(confidence)} confidence, from these labelled images:`),
    h(
      "div.voters",
      {},
      voters.map((near) => frame(near.image, [], () => compare(near))),
    ),
  ];
}
