// Saves labels as they are made, in order, and undoes them.

import { call } from "./api.js";
import { announce } from "./events.js";
import { quoted, shortName } from "./format.js";
import { tell } from "./notices.js";

const history = [];
let queue = Promise.resolve();

function inTurn(change) {
  const outcome = queue.then(change);
  queue = outcome.catch(() => {});
  return outcome;
}

const write = (image, name, labels) =>
  call("PUT", `images/${image.id}/labels`, { name }, { labels });

/** Resolves once the changes made so far are saved. */
export const saved = () => queue;

export const canUndo = () => history.length > 0;

/** True if the image is marked as holding the object, false if as not, and else undefined. */
export const verdictOn = (image, name) =>
  image.labels.find((label) => label.name === name)?.present;

export const regionsOf = (image, name) =>
  image.labels.filter((label) => label.name === name && label.region).map((label) => label.region);

/** Replaces an image's labels of one name. Undoing also removes an image that was `added` for it. */
export const mark = (image, name, labels, added = false) =>
  inTurn(async () => {
    const change = { ...(await write(image, name, labels)), name, added };
    history.push(change);
    announce("marked", { change, image: change.image });
  });

export const undo = () =>
  inTurn(async () => {
    if (!canUndo()) return tell("There is nothing to undo.");
    const change = history.pop();
    const { image, name, before, added } = change;
    if (added) {
      await call("DELETE", `images/${image.id}`);
      announce("marked", { change, removed: true });
      tell(`Took ${shortName(image.key)} out of the collection again.`);
    } else {
      announce("marked", { change, image: (await write(image, name, before)).image });
      tell(`Undid the last mark of ${quoted(name)}, on ${shortName(image.key)}.`);
    }
  });
