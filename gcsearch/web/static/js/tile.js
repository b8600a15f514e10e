// A picture with its boxes, and the tile around it.

import { pictureOf } from "./api.js";
import { h, svg } from "./dom.js";
import { shortName } from "./format.js";
import { regionsOf } from "./marks.js";

const EXTENSION = /(?<=.{7})\.(jpe?g|png|webp|heic)$/i; // A long name has no room for it.

/** `kind` is "found", "doubtful" or "marked". */
export const rectangle = ([x, y, width, height], kind) =>
  svg(`rect.${kind}`, { x, y, width, height });

export const foundBox = ({ box, match }) => rectangle(box, match ? "found" : "doubtful");

/** Round dots of one size on the screen, whatever the picture's scale. */
export const dots = (points, kind) =>
  svg(`path.${kind}`, { d: points.map(([x, y]) => `M${x} ${y}h0`).join("") });

/** A layer over a picture, whose units are the pixels of the original. */
export const overlay = ({ width, height }, ...shapes) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, "aria-hidden": true }, shapes);

/** The boxes marked for an object or, without any, the one that its model found. */
export function boxesOf(item, name) {
  const marked = regionsOf(item.image, name).map(({ box }) => rectangle(box, "marked"));
  return marked.length || !item.box ? marked : [foundBox(item)];
}

/** With `onopen`, this is a button. */
export const frame = (image, shapes, onopen) =>
  h(
    onopen ? "button.frame" : "div.frame",
    { onclick: onopen, id: onopen && `image-${image.id}` },
    // `loading` must come before `src` to count.
    h("img", {
      loading: "lazy",
      alt: shortName(image.key),
      src: pictureOf(image),
      draggable: "false",
    }),
    overlay(image, shapes),
  );

/** `name` is the object whose boxes are shown; the image's other labels become tags. */
export function tile(item, { name, onopen, controls, figure = item.score?.toFixed(2) } = {}) {
  const { image } = item;
  const others = image.labels.filter((label) => label.present && label.name !== name);
  return h(
    "figure.tile",
    {},
    frame(image, boxesOf(item, name), onopen),
    h(
      "div.tags",
      {},
      [...new Set(others.map((label) => label.name))].map((tag) => h("span", {}, tag)),
    ),
    h(
      "figcaption",
      {},
      h(
        "span.words",
        {},
        figure && h("span.score", {}, figure),
        h("span.name", { title: image.key }, shortName(image.key).replace(EXTENSION, "")),
      ),
      controls,
    ),
  );
}
