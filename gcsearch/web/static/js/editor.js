// The dialog in which an object is boxed and named.

import { get, post } from "./api.js";
import { openDialog } from "./dialog.js";
import { fill, h } from "./dom.js";
import { Drawing } from "./drawing.js";
import { number } from "./format.js";
import { mark, regionsOf } from "./marks.js";
import { current, go } from "./route.js";
import { dots, foundBox } from "./tile.js";
import { train } from "./training.js";
import { icon } from "./widgets.js";

/** `name` is the object being taught, if any. A file is added to the collection only on saving. */
export async function openEditor(picture, overview, name) {
  const isTrained = overview.models.some((model) => model.name === name);
  const field = h("input", {
    type: "text",
    value: name,
    list: "names",
    required: true,
    pattern: ".*\\S.*",
    maxlength: 200,
    autocomplete: "off",
    placeholder: "What is it? A bicycle, a logo…",
    "aria-label": "Name of the object",
  });
  const hint = h("div.row.quiet.small");
  const problem = h("p.problem", { role: "alert", hidden: true });
  const drawing = new Drawing(picture, picture.image ? regionsOf(picture.image, name) : [], advise);
  let suggested = [];

  function advise() {
    const isDrawn = drawing.regions.length > 0;
    const advice = isDrawn
      ? ["Drag a corner to adjust the box. ", h("span.with-keys", {}, "Shift-drag adds another.")]
      : "Drag a box around the object, or just name it.";
    const offer = (text, regions) =>
      h("button.link", { type: "button", onclick: () => drawing.replace(regions) }, text);
    fill(
      hint,
      h("span.grow", {}, advice),
      isDrawn
        ? offer("Clear", [])
        : suggested.length > 0 && offer("Use the model’s box", suggested),
    );
  }

  async function save(event) {
    event.preventDefault();
    // Spaces around a typed name are slips; those of a stored name are part of it.
    const chosen = field.value === name ? name : field.value.trim().normalize();
    const regions = drawing.regions.length ? drawing.regions : [null];
    form.inert = true;
    try {
      const { image, added } = picture.file
        ? await post("images", { filename: picture.title }, picture.file)
        : picture;
      await mark(
        image,
        chosen,
        regions.map((region) => ({ name: chosen, region })),
        added,
      );
    } catch (error) {
      fill(problem, error.message).hidden = form.inert = false;
      return;
    }
    dialog.close();
    const wantsResults = event.submitter.value === "train";
    const isInSight = chosen === name && picture.image;
    const isBrowsing = ["all", "marked"].includes(current().settings.view);
    if (!isInSight || (wantsResults && isBrowsing)) {
      go("teach", { object: chosen, view: wantsResults ? "results" : "marked" });
    }
    if (wantsResults) await train(chosen);
  }

  const form = h(
    "form.stack",
    { onsubmit: save },
    hint,
    problem,
    h(
      "div.row",
      {},
      field,
      h("button.button.primary", { value: "train" }, icon("search"), "Save and find"),
      h("button.button", {}, "Save only"),
    ),
    h(
      "datalist",
      { id: "names" },
      overview.labels.map((label) => h("option", { value: label.name })),
    ),
  );
  drawing.element.autofocus = true;
  drawing.element.addEventListener("pointerup", () => field.value || field.focus());
  drawing.element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    form.querySelector(".primary").click();
  });
  advise();
  const size = `${number(picture.width)} × ${number(picture.height)} pixels`;
  const dialog = openDialog(picture.title, size, drawing.element, form);

  if (isTrained && picture.image) {
    const found = await get(`model/locations/${picture.image.id}`, { name });
    const shown = found.filter((one, rank) => rank === 0 || one.match);
    const parts = shown.flatMap((one) => one.parts.map(({ x, y }) => [x, y]));
    drawing.backdrop = [shown.map(foundBox), dots(parts, "parts")];
    suggested = shown.map(({ box }) => ({ box }));
    advise();
  }
}
