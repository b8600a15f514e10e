// The list of objects beside the teaching screen, and its keys.

import { h } from "../dom.js";
import { number } from "../format.js";
import { link } from "../route.js";
import { icon } from "../widgets.js";

const KEYS = [
  [["←", "→"], "Move"],
  [["Y", "N"], "Right, wrong"],
  [["Enter"], "Draw a box"],
  [["R"], "Retrain"],
  [["U"], "Undo"],
  [["S"], "Similar images"],
];

const tally = (symbol, count, title) =>
  count > 0 && h("span.tally", { title }, icon(symbol), number(count));

/** Every object with a label or a model, by name. */
export function objectsOf({ labels, models }) {
  const objects = new Map(labels.map((label) => [label.name, { ...label }]));
  for (const model of models) {
    objects.set(model.name, {
      name: model.name,
      present: 0,
      absent: 0,
      ...objects.get(model.name),
      model,
    });
  }
  return objects;
}

export function objectList(overview, chosen) {
  const entry = (object, ...content) =>
    h(
      "a",
      {
        id: `object-${object ?? ""}`,
        href: link("teach", { object }),
        "aria-current": object === chosen,
      },
      content,
    );
  return [
    h("h2", {}, "Objects"),
    entry(undefined, icon("plus"), h("span.label", {}, "New object")),
    [...objectsOf(overview).values()].map(({ name, present, absent }) =>
      entry(
        name,
        h("span.label", { title: name }, name),
        tally("tick", present, "Marked right"),
        tally("cross", absent, "Marked wrong"),
      ),
    ),
    h(
      "dl.keys",
      {},
      KEYS.map(([keys, action]) => [
        h(
          "dt",
          {},
          keys.map((key) => h("kbd", {}, key)),
        ),
        h("dd", {}, action),
      ]),
    ),
  ];
}
