// Trains models while the page stays usable, and counts the marks that they have not seen.

import { post } from "./api.js";
import { announce, listen } from "./events.js";
import { quoted } from "./format.js";
import { saved } from "./marks.js";
import { whileBusy } from "./notices.js";

const running = new Set();
const wantedAgain = new Set();
const unseen = new Set();

export const isTraining = (name) => running.has(name);

export const unseenMarks = (name) => [...unseen].filter((change) => change.name === name);

// A change comes once as it is made and once as it is undone, which cancel unless a training lies
// between them.
const toggle = (change) => unseen.delete(change) || unseen.add(change);
listen("marked", ({ change }) => toggle(change));

async function trainOnce(name, meter) {
  await saved();
  const seen = unseenMarks(name);
  seen.forEach(toggle);
  announce("training");
  try {
    await meter.follow(await post("model/training", { name }));
  } catch (error) {
    seen.forEach(toggle);
    throw error;
  }
}

/** Asked while it runs, this trains once more afterwards, so that no mark is left out. */
export async function train(name) {
  if (isTraining(name)) return void wantedAgain.add(name);
  running.add(name);
  try {
    await whileBusy(`Training ${quoted(name)}`, async (meter) => {
      do await trainOnce(name, meter);
      while (wantedAgain.delete(name) && unseenMarks(name).length);
    });
  } finally {
    running.delete(name);
    announce("training");
  }
}
