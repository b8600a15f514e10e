// A large dialog with a title, of which one is open at a time.

import { h } from "./dom.js";
import { button } from "./widgets.js";

export function openDialog(title, subtitle, ...content) {
  document.querySelector("dialog")?.close();
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h(
      "header.row",
      {},
      h("div.grow", {}, h("h2", {}, title), h("p.quiet.small", {}, subtitle)),
      button("cross", null, () => dialog.close(), { "aria-label": "Close" }),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
