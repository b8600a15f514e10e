export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share) => (share == null ? "–" : `${Math.round(share * 100)}%`);

export const quoted = (name) => `“${name}”`;

/** The last part of a key, which for a file is its name. */
export const shortName = (key) => key.split("/").findLast(Boolean) ?? key;

export const moment = (iso) =>
  new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
