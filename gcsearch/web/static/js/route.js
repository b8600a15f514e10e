// The screen and its settings are in the address, so that reloading and going back both work.

import { query } from "./api.js";

export const link = (screen, settings = {}) => `#${screen}?${query(settings)}`;

export const collectionLink = (collection) => `?${query({ collection })}`;

export function current() {
  const [screen, settings] = location.hash.slice(1).split("?");
  return { screen, settings: Object.fromEntries(new URLSearchParams(settings)) };
}

/** Shows a screen, anew if it is the current one. */
export function go(screen, settings) {
  const target = link(screen, settings);
  if (location.hash === target) refresh();
  else location.hash = target;
}

export const refresh = () => dispatchEvent(new Event("hashchange"));
