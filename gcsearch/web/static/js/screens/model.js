// A model's page: its accuracy, its threshold and SQL, its matched parts and its examples.

import { address, get } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, moment, number, quoted, shortName } from "../format.js";
import { link } from "../route.js";
import { tile } from "../tile.js";
import { copyable, emptyState, heading, icon } from "../widgets.js";
import { accuracyCard } from "./accuracy.js";
import { objectsOf } from "./objects.js";
import { thresholdCard } from "./threshold.js";

const EXAMPLES_SHOWN = 24;
const EXPLAINED = 8;

export async function modelScreen({ overview, settings }) {
  const name = settings.object;
  const teach = (text) =>
    h("a.button.primary", { href: link("teach", { object: name }) }, icon("box"), text);
  const object = objectsOf(overview).get(name);
  if (!object?.model) {
    return emptyState(
      "chart",
      `There is no model of ${quoted(name)}`,
      "Mark an example, and train it.",
      teach("Teach it"),
    );
  }
  const { model } = object;
  const [histogram, best, examples] = await Promise.all([
    get("model/histogram", { name }),
    get("model/hits", { name, limit: EXPLAINED }),
    get("images", { label: name, present: true, limit: EXAMPLES_SHOWN }),
  ]);

  const query = h("div");
  const accuracy = accuracyCard(object);
  const threshold = await thresholdCard(model, histogram, {
    onslide: accuracy.showAt,
    oncut: (cut) => fill(query, copyable(cut.sql)),
  });
  const facts = [
    `${counted(model.examples, "example")} and ${counted(model.negatives, "negative")}`,
    counted(model.contexts, "part"),
    `trained ${moment(model.trained_at)}`,
  ];
  return h(
    "div.page.stack",
    {},
    h("header.row", {}, heading("h1", name, facts.join(" · ")), teach("Teach")),
    h("div.halves", {}, threshold, accuracy.element),
    h(
      "section.card.stack",
      {},
      heading(
        "h2",
        "Use it from SQL",
        "This follows the slider. Join it to your own tables on the key.",
      ),
      query,
      compiledQuery(name),
    ),
    matchedParts(
      name,
      best.filter((hit) => hit.score > 0),
    ),
    h(
      "section.stack",
      {},
      heading("h2", "Examples", [
        `${counted(object.present, "image")} marked right, and ${number(object.absent)} wrong. `,
        h("a", { href: link("teach", { object: name, view: "marked" }) }, "See them all"),
      ]),
      h(
        "div.grid.compact",
        {},
        examples.map((image) => tile({ image }, { name })),
      ),
    ),
  );
}

function compiledQuery(name) {
  const content = h("div");
  return h(
    "details",
    { ontoggle: async () => fill(content, copyable(await get("model/compiled", { name }))) },
    h("summary", {}, "The query over the postings that the model compiles to"),
    content,
  );
}

function matchedParts(name, hits) {
  if (!hits.length) return null;
  const drawn = h("img");
  const tiles = hits.map((hit, at) => tile(hit, { name, onopen: () => explain(at) }));

  function explain(chosen) {
    const { image } = hits[chosen];
    drawn.src = address(`model/explanations/${image.id}`, { name, at: Date.now() });
    drawn.alt = `The parts matched in ${shortName(image.key)}`;
    tiles.forEach((one, at) => one.classList.toggle("chosen", at === chosen));
  }

  explain(0);
  return h(
    "section.card.stack",
    {},
    heading(
      "h2",
      "Matched parts",
      "Where the model’s parts fit in its best hits, and why.",
    ),
    h("div.strip", {}, tiles),
    h("div.explanation", {}, drawn),
  );
}
