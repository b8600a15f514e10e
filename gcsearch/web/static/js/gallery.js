// An endless grid: it fetches a page when its end comes near, and arrow keys move through it.

import { fill, h, keepingFocus, shortcuts } from "./dom.js";

const TILES_PER_GRID = 60; // See gallery.css.

/** Shows items, each of which has an `image`, as the tiles that `render` makes of them. */
export class Gallery {
  element = h("div.gallery");
  #end = h("div");
  #entries = new Map(); // Item and tile by image id, in order.
  #pages = null;
  #render;
  #shows = 0;
  #nearEnd = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.#extend(), {
    rootMargin: "1200px",
  });

  constructor(render, signal) {
    this.#render = render;
    signal.addEventListener("abort", () => this.#nearEnd.disconnect());
    shortcuts(
      {
        arrowleft: () => this.step(-1),
        arrowright: () => this.step(1),
        arrowup: () => this.step(-this.#columns()),
        arrowdown: () => this.step(this.#columns()),
      },
      signal,
    );
  }

  /**
   * Replaces the tiles once the first of `pages` has come. Those that stay glide to their place.
   * None keeps the focus, so that a key meant for an old tile cannot mark a new one.
   */
  async show(pages, whenEmpty) {
    const turn = ++this.#shows;
    const { value: first = [] } = await pages.next();
    if (turn !== this.#shows) return;
    const before = new Map(first.map(({ image }) => [image.id, this.#placeOf(image.id)]));
    this.#pages = pages;
    this.#entries.clear();
    fill(this.element, !first.length && whenEmpty, this.#end);
    this.#append(first);
    for (const [id, place] of before) if (place) this.#glide(id, place);
  }

  /** The item that has the keyboard's focus, if any. */
  get focused() {
    return this.#entries.values().find(({ tile }) => tile.contains(document.activeElement))?.item;
  }

  /** Moves the focus by some tiles or, if it is elsewhere, to the first tile in sight. */
  step(tiles) {
    const all = [...this.element.querySelectorAll(".tile")];
    const at = all.findIndex((tile) => tile.contains(document.activeElement));
    const target =
      at < 0 ? all.find((tile) => tile.getBoundingClientRect().top > 100) : all[at + tiles];
    target?.querySelector(".frame").focus({ preventScroll: true });
    target?.scrollIntoView({ block: "nearest" });
  }

  /** Draws an image's tile anew, if it has one. */
  update(image) {
    const entry = this.#entries.get(image.id);
    if (!entry) return;
    const old = entry.tile;
    entry.item = { ...entry.item, image };
    entry.tile = this.#render(entry.item);
    keepingFocus(() => old.replaceWith(entry.tile));
  }

  async #extend() {
    this.#nearEnd.unobserve(this.#end);
    const pages = this.#pages;
    const { value, done } = await pages.next();
    if (!done && pages === this.#pages) this.#append(value);
  }

  #append(items) {
    // A ranking that is retrained between two pages can repeat an image.
    for (const item of items.filter(({ image }) => !this.#entries.has(image.id))) {
      if (this.#entries.size % TILES_PER_GRID === 0) this.#end.before(h("div.grid"));
      const tile = this.#render(item);
      this.#end.previousSibling.append(tile);
      this.#entries.set(item.image.id, { item, tile });
    }
    // Observing anew reports at once if the end is still near.
    this.#nearEnd.unobserve(this.#end);
    this.#nearEnd.observe(this.#end);
  }

  #columns() {
    return Number(getComputedStyle(this.element.firstChild).getPropertyValue("--columns"));
  }

  #placeOf(id) {
    return this.#entries.get(id)?.tile.getBoundingClientRect();
  }

  #glide(id, from) {
    if (matchMedia("(prefers-reduced-motion)").matches) return;
    const to = this.#placeOf(id);
    const translate = [`${from.x - to.x}px ${from.y - to.y}px`, "0 0"];
    this.#entries.get(id).tile.animate({ translate }, { duration: 450, easing: "ease-in-out" });
  }
}
