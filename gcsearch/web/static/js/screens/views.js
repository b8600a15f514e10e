// The ways to list images while teaching an object: each gives its pages and its empty state.

import { browse, get, ranking } from "../api.js";
import { quoted } from "../format.js";
import { verdictOn } from "../marks.js";
import { isTraining } from "../training.js";
import { emptyState } from "../widgets.js";

async function* nothing() {}

async function* unmarked(pages, name) {
  for await (const page of pages) {
    const left = page.filter(({ image }) => verdictOn(image, name) === undefined);
    if (left.length) yield left;
  }
}

async function* leastSure(name) {
  yield await get("model/unsure", { name, limit: 30 });
}

const untrained = (name) =>
  isTraining(name)
    ? emptyState(
        "box",
        `Learning ${quoted(name)}…`,
        "Results appear here in a moment. The page stays usable.",
      )
    : emptyState(
        "box",
        `${quoted(name)} is not trained yet`,
        "Press Train to learn it from the marked examples.",
      );

const allMarked = () =>
  emptyState("tick", "Every image is marked", "Add more images to search, with `gcsearch add`.");

export const VIEWS = new Map([
  [
    "results",
    {
      title: "Results",
      isRanked: true,
      list: ({ name, model, hideMarked }) =>
        model
          ? [hideMarked ? unmarked(ranking(name), name) : ranking(name), allMarked()]
          : [nothing(), untrained(name)],
    },
  ],
  [
    "unsure",
    {
      title: "Least sure",
      isRanked: true,
      list: ({ name, model }) =>
        model ? [leastSure(name), allMarked()] : [nothing(), untrained(name)],
    },
  ],
  [
    "marked",
    {
      title: "Marked",
      list: ({ name }) => [
        browse({ label: name }),
        emptyState(
          "box",
          "Nothing is marked yet",
          "Open a picture under All images, and box the object.",
        ),
      ],
    },
  ],
  [
    "all",
    {
      title: "All images",
      list: ({ containing }) => [
        browse({ containing }),
        emptyState(
          "search",
          "No image has such a name",
          `No key or path holds ${quoted(containing)}.`,
        ),
      ],
    },
  ],
]);
