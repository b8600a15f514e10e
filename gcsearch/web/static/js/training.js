// Trains models while the page stays usable, and counts the marks that they have not seen.

import { post } from "./api.js";
import { announce, listen } from "./events.js";
import { quoted } from "./format.js";
import { saved } from "./marks.js";
import { whileBusy } from "./notices.js";

const running = new Set();
const wantedAgain = new Set();
const unseen = new Map();

export const isTraining = (name) => running.has(name);

export const unseenMarks = (name) => unseen.get(name) ?? 0;

// Undoing a mark that a model has seen is news to it too.
listen("marked", ({ name, undone }) => {
  unseen.set(name, Math.abs(unseenMarks(name) + (undone ? -1 : 1)));
});

/** Asked while it runs, this trains once more afterwards, so that no mark is left out. */
export async function train(name) {
  if (isTraining(name)) return void wantedAgain.add(name);
  running.add(name);
  announce("training", { name });
  try {
    await whileBusy(`Training ${quoted(name)}`, async (meter) => {
      do {
        await saved();
        const seen = unseenMarks(name);
        await meter.follow(await post("model/training", { name }));
        unseen.set(name, Math.abs(unseenMarks(name) - seen));
        announce("trained", { name });
      } while (wantedAgain.delete(name) && unseenMarks(name));
    });
  } finally {
    running.delete(name);
    announce("training", { name });
  }
}
