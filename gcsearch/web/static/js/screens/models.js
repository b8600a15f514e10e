// The trained models.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, moment } from "../format.js";
import { link } from "../route.js";
import { foundBox, frame } from "../tile.js";
import { emptyState, heading } from "../widgets.js";

async function card({ name, examples, trained_at }) {
  const best = await get("model/hits", { name, limit: 3 });
  return h(
    "a.card.stack",
    { href: link("models", { object: name }) },
    h(
      "div.thirds",
      { "aria-hidden": true },
      best.map((hit) => frame(hit.image, foundBox(hit))),
    ),
    heading("h2", name, `${counted(examples, "example")} · ${moment(trained_at)}`),
  );
}

export async function modelsScreen({ overview }) {
  if (!overview.models.length) {
    return emptyState(
      "chart",
      "No model is trained yet",
      "Box an object in one picture, and its model appears here with its accuracy and its SQL.",
      h("a.button.primary", { href: link("teach") }, "Teach an object"),
    );
  }
  return h(
    "div.page.stack",
    {},
    heading(
      "h1",
      "Models",
      "Each one scores every image in the collection, and those added later.",
    ),
    h("div.models", {}, await Promise.all(overview.models.map(card))),
  );
}
