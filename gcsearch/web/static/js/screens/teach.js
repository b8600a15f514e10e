// The teaching loop: box an object, see it found, mark right and wrong, retrain.

import { get } from "../api.js";
import { fill, h, keepingFocus, latest, shortcuts } from "../dom.js";
import { openEditor } from "../editor.js";
import { listen } from "../events.js";
import { counted, number } from "../format.js";
import { Gallery } from "../gallery.js";
import { canUndo, mark, undo, verdictOn } from "../marks.js";
import { acceptPictures, storedPicture } from "../pictures.js";
import { go, link, refresh } from "../route.js";
import { tile } from "../tile.js";
import { isTraining, train, unseenMarks } from "../training.js";
import { button, checkbox, heading, icon, primary } from "../widgets.js";
import { objectList, objectsOf } from "./objects.js";
import { VIEWS } from "./views.js";

let hideMarked = false; // Kept from one object to the next.

export async function teachScreen({ overview, settings, signal }) {
  const name = settings.object;
  const view = !name ? "all" : VIEWS.has(settings.view) ? settings.view : "results";
  const object = () => objectsOf(overview).get(name) ?? { present: 0, absent: 0 };
  const edit = (picture) => openEditor(picture, overview, name);
  const choose = acceptPictures({ overview, signal }, edit);
  const gallery = new Gallery(markableTile, signal);
  const sidebar = h("nav.objects", { "aria-label": "Objects" });
  const header = h("header.row");
  const actions = h("div.row.actions");
  const filter = h("input", {
    type: "search",
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    oninput: list,
  });

  function list() {
    const choices = { name, model: object().model, hideMarked, containing: filter.value };
    return gallery.show(...VIEWS.get(view).list(choices));
  }

  /** Giving an image the verdict that it has takes the verdict off. */
  const judge = (image, present) =>
    mark(image, name, verdictOn(image, name) === present ? [] : [{ name, present }]);

  /** A key confirms a verdict rather than taking it off, since it is pressed in runs. */
  function judgeFocused(present) {
    const image = gallery.focused?.image;
    if (image && verdictOn(image, name) !== present) judge(image, present);
    gallery.step(1);
  }

  function markableTile(item) {
    const verdict = verdictOn(item.image, name);
    const control = (present, symbol, title) =>
      h(
        "button",
        {
          title,
          tabindex: -1,
          "aria-label": title,
          "aria-pressed": verdict === present,
          onclick: () => judge(item.image, present),
        },
        icon(symbol),
      );
    const element = tile(item, {
      name,
      onopen: () => edit(storedPicture(item.image)),
      controls:
        name &&
        h("span.verdicts", {}, control(true, "tick", "Right"), control(false, "cross", "Wrong")),
    });
    if (verdict !== undefined) element.classList.add(verdict ? "right" : "wrong");
    return element;
  }

  function drawControls() {
    keepingFocus(() => {
      fill(sidebar, objectList(overview, name));
      fill(header, name ? objectHeader(name, object(), overview) : newObjectHeader(overview));
      fill(
        actions,
        button("upload", "Add a picture", choose, { id: "choose" }),
        button("undo", "Undo", undo, { id: "undo", disabled: !canUndo() }),
        name && trainButton(name, object()),
      );
    });
  }

  const catchUp = latest(
    () => get("overview"),
    (fresh) => {
      const shown = object().model?.trained_at;
      Object.assign(overview, fresh);
      drawControls();
      const isCurrent = shown && shown === object().model?.trained_at;
      if (signal.aborted || isCurrent || !VIEWS.get(view).isRanked) return;
      return list().then(() => scrollTo(0, 0));
    },
  );

  function showMark({ image, removed }) {
    if (removed) return refresh();
    gallery.update(image);
    catchUp();
  }

  listen("marked", showMark, signal);
  listen("training", catchUp, signal);

  const similar = () => gallery.focused && go("similar", { image: gallery.focused.image.id });
  shortcuts({ u: undo, "control+z": undo, s: similar }, signal);
  if (name)
    shortcuts(
      { y: () => judgeFocused(true), n: () => judgeFocused(false), r: () => train(name) },
      signal,
    );

  const hiding = checkbox("Hide marked", {
    checked: hideMarked,
    onchange(event) {
      hideMarked = event.target.checked;
      list();
    },
  });
  drawControls();
  await list();
  const toolbar = h(
    "div.toolbar.row",
    {},
    name && tabs(name, view),
    { all: filter, results: hiding }[view],
    actions,
  );
  return h("div.teach", {}, sidebar, h("div.desk", {}, header, toolbar, gallery.element));
}

const newObjectHeader = (overview) =>
  heading(
    "h1",
    "Show it a thing",
    `Open one of these ${counted(overview.images, "image")}, or drop in a picture, and drag a box around the object.`,
  );

const objectHeader = (name, { present, absent, model }, overview) => [
  heading(
    "h1",
    name,
    `${number(present)} right and ${number(absent)} wrong among ${counted(overview.images, "image")}. Mark more, then retrain.`,
  ),
  model && h("a.button", { href: link("models", { object: name }) }, icon("chart"), "Model"),
];

const tabs = (object, chosen) =>
  h(
    "nav.tabs",
    { "aria-label": "Views" },
    [...VIEWS].map(([view, { title }]) =>
      h(
        "a",
        {
          id: `view-${view}`,
          href: link("teach", { object, view }),
          "aria-current": view === chosen,
        },
        title,
      ),
    ),
  );

function trainButton(name, { present, model }) {
  const unseen = unseenMarks(name).length;
  const text = isTraining(name) ? "Training…" : model ? "Retrain" : "Train";
  const count = unseen > 0 && h("span.count", { title: "Marks since the last training" }, unseen);
  return primary(
    button("retrain", [text, count], () => train(name), { id: "train", disabled: !present }),
  );
}
