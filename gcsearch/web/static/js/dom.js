// Builds elements. Strings become text nodes, so no name or label is ever parsed as markup.

function filled(element, classes, attributes, children) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

/** Replaces an element's children. Arrays are flattened, and false and null are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
  return element;
}

/** `h("a.button.primary", { href }, "Open")` */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return filled(document.createElement(tag), classes, attributes, children);
}

export function svg(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return filled(element, classes, attributes, children);
}

/** Runs `change`, then gives the focus to the new element with the id of the one that had it. */
export function keepingFocus(change) {
  const { id } = document.activeElement;
  change();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}

/** Single keys that act until `signal`, except in a text field or under a dialog. */
export function shortcuts(actions, signal) {
  function press(event) {
    const chord = event.ctrlKey || event.metaKey ? "control+" : "";
    const action = actions[chord + event.key.toLowerCase()];
    const typing = event.target.matches("input:not([type=checkbox]), select");
    if (!action || event.altKey || typing || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    action();
  }
  document.addEventListener("keydown", press, { signal });
}

/** Wraps a request so that only the answer to the latest call is used. */
export function latest(request, use) {
  let calls = 0;
  return async (...given) => {
    const call = ++calls;
    const answer = await request(...given);
    if (call === calls) use(answer);
  };
}
