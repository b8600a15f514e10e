// What happens to labels and models, for whichever screen is showing.

const bus = new EventTarget();

export const announce = (type, detail) => bus.dispatchEvent(new CustomEvent(type, { detail }));

export const listen = (type, hear, signal) =>
  bus.addEventListener(type, (event) => hear(event.detail), { signal });
