// Boxes drawn on a picture, by pointer or by keys, in pixels of the original.

import { fill, h } from "./dom.js";
import { dots, overlay, rectangle } from "./tile.js";

const GRIP = 14; // Screen pixels within which a corner can be dragged.
const LEAST_DRAG = 6; // Screen pixels; anything smaller was a click.
const KEY_STEPS = 50; // Presses to cross the picture.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** In an order that puts each corner two places from its opposite. */
const cornersOf = ([x, y, w, h]) => [
  [x, y],
  [x + w, y],
  [x + w, y + h],
  [x, y + h],
];

const between = ([x0, y0], [x1, y1]) => [
  Math.min(x0, x1),
  Math.min(y0, y1),
  Math.abs(x1 - x0),
  Math.abs(y1 - y0),
];

/** `regions` are what is drawn now. One that is left alone keeps its outline. */
export class Drawing {
  #picture;
  #layer;
  #backdrop = [];
  #onchange;

  /** `picture` has a `url`, and the `width` and `height` of the original. */
  constructor(picture, regions, onchange) {
    this.#picture = picture;
    this.#layer = overlay(picture);
    this.#onchange = onchange;
    this.element = h(
      "div.frame.drawable",
      {
        tabindex: 0,
        role: "application",
        "aria-label": "Picture. Arrow keys place a box, and with Shift resize it.",
        onpointerdown: (event) => this.#drag(event),
        onkeydown: (event) => this.#press(event),
      },
      h("img", { src: picture.url, alt: "", draggable: "false" }),
      this.#layer,
    );
    this.element.style.aspectRatio = `${picture.width} / ${picture.height}`;
    this.#show(regions);
  }

  /** Shapes to show under the boxes. */
  set backdrop(shapes) {
    this.#backdrop = shapes;
    this.#show(this.regions);
  }

  replace(regions) {
    this.#show(regions);
    this.#onchange(regions);
  }

  #show(regions) {
    this.regions = regions;
    const boxes = regions.map(({ box }) => box);
    fill(
      this.#layer,
      this.#backdrop,
      boxes.map((box) => rectangle(box, "marked")),
      dots(boxes.flatMap(cornersOf), "corners"),
    );
  }

  /** Draws a new box, with Shift beside the others, or moves the corner under the pointer. */
  #drag(down) {
    if (down.button !== 0) return;
    const toPicture = this.#layer.getScreenCTM().inverse();
    const pointOf = (event) => {
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
      return [clamp(x, 0, this.#picture.width), clamp(y, 0, this.#picture.height)];
    };
    const before = this.regions;
    const [x, y] = pointOf(down);
    let [anchor, others] = [[x, y], down.shiftKey ? before : []];
    for (const region of before) {
      const corners = cornersOf(region.box);
      const held = corners.findIndex(([cx, cy]) => Math.hypot(cx - x, cy - y) < GRIP * toPicture.a);
      if (held >= 0)
        [anchor, others] = [corners[(held + 2) % 4], before.filter((r) => r !== region)];
    }

    const dragging = new AbortController();
    const on = (type, hear) =>
      this.element.addEventListener(type, hear, { signal: dragging.signal });
    this.element.setPointerCapture(down.pointerId);
    on("pointermove", (event) => {
      const box = between(anchor, pointOf(event));
      const isBox = Math.min(box[2], box[3]) >= LEAST_DRAG * toPicture.a;
      this.#show(isBox ? [...others, { box }] : before);
    });
    on("lostpointercapture", () => {
      dragging.abort();
      if (this.regions !== before) this.#onchange(this.regions);
    });
  }

  #press(event) {
    if (event.key === "Backspace" || event.key === "Delete")
      this.replace(this.regions.slice(0, -1));
    if (!(event.key in ARROWS)) return;
    event.preventDefault();
    const { width, height } = this.#picture;
    if (!this.regions.length)
      return this.replace([{ box: [width / 4, height / 4, width / 2, height / 2] }]);
    const [stepX, stepY] = [width / KEY_STEPS, height / KEY_STEPS];
    const [dx, dy] = [ARROWS[event.key][0] * stepX, ARROWS[event.key][1] * stepY];
    const [x, y, w, h] = this.regions.at(-1).box;
    const box = event.shiftKey
      ? [x, y, clamp(w + dx, stepX, width - x), clamp(h + dy, stepY, height - y)]
      : [clamp(x + dx, 0, width - w), clamp(y + dy, 0, height - h), w, h];
    this.replace(this.regions.with(-1, { box }));
  }
}
