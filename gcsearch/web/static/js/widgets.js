// Small parts that the screens share.

import { h, svg } from "./dom.js";

const ICONS = {
  box: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  chart: "M4 4v16h16M8 8h4l3 4 4 4",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  cross: "M6 6l12 12M18 6L6 18",
  folder: "M3 6h6l2 2h10v11H3z",
  picture: "M4 5h16v14H4zM4 16l5-5 6 6M13 15l3-3 4 4",
  plus: "M12 5v14M5 12h14",
  retrain: "M20 12a8 8 0 1 1-2.4-5.7L20 8.5M20 3.5v5h-5",
  search: "M4 11a7 7 0 1 0 14 0 7 7 0 1 0-14 0M16 16l4 4",
  tick: "M5 12.5l4.5 4.5L19 7",
  undo: "M9 5L4 10l5 5M4 10h11a4.5 4.5 0 0 1 0 9h-3",
  upload: "M12 15V4M7 9l5-5 5 5M4 16v4h16v-4",
  warning: "M12 4l9 16H3zM12 10v4M12 17v.01",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: ICONS[name] }));

export const button = (symbol, text, onclick, attributes = {}) =>
  h("button.button", { type: "button", onclick, ...attributes }, icon(symbol), text);

export function primary(control) {
  control.classList.add("primary");
  return control;
}

export const checkbox = (text, attributes) =>
  h("label.check", {}, h("input", { type: "checkbox", ...attributes }), text);

/** A message in which each `gcsearch ...` is set as code. */
export const prose = (message) =>
  message.split(/`(gcsearch [^`]*)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** A title over a line of explanation. */
export const heading = (level, title, explanation) =>
  h("div.stack.tight.grow", {}, h(level, {}, title), h("p.quiet", {}, explanation));

/** Says why there is nothing to show, and offers what to do about it. */
export const emptyState = (symbol, title, explanation, ...actions) =>
  h(
    "div.empty",
    {},
    icon(symbol),
    h("h2", {}, title),
    h("p", {}, prose(explanation)),
    h("div.row", {}, actions),
  );

export const figures = (byName) =>
  h(
    "dl.figures",
    {},
    Object.entries(byName).map(([name, value]) =>
      h("div", {}, h("dt", {}, name), h("dd", {}, value)),
    ),
  );

export function copyable(text) {
  const copy = button("copy", "Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.replaceChildren(icon("tick"), "Copied");
  });
  return h("div.code", {}, h("pre", { tabindex: 0 }, text), copy);
}
