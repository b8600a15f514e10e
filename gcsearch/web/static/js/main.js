// Shows the screen that the address names.

import { get } from "./api.js";
import { fill, h, keepingFocus } from "./dom.js";
import { complain } from "./notices.js";
import { collectionLink, current, refresh } from "./route.js";
import { modelScreen } from "./screens/model.js";
import { modelsScreen } from "./screens/models.js";
import { similarScreen } from "./screens/similar.js";
import { teachScreen } from "./screens/teach.js";
import { welcomeScreen } from "./screens/welcome.js";
import { button, emptyState } from "./widgets.js";

// Each takes the overview, the address's settings, and a signal that it is being left.
const SCREENS = new Map([
  ["teach", teachScreen],
  ["similar", similarScreen],
  ["models", (view) => (view.settings.object ? modelScreen(view) : modelsScreen(view))],
]);

const switcher = document.getElementById("collections");
let showing = new AbortController();

async function show() {
  document.querySelector("dialog")?.close();
  showing.abort();
  showing = new AbortController();
  const { signal } = showing;
  const { screen: asked, settings } = current();
  const name = SCREENS.has(asked) ? asked : "teach";
  let content;
  try {
    const overview = await get("overview");
    listCollections(overview);
    content = await (overview.images ? SCREENS.get(name) : welcomeScreen)({
      overview,
      settings,
      signal,
    });
  } catch (error) {
    const retry = button("retrain", "Try again", refresh);
    content = emptyState("warning", "This page cannot be shown", error.message, retry);
  }
  if (signal.aborted) return;
  for (const tab of document.querySelectorAll("[data-screen]"))
    tab.ariaCurrent = tab.dataset.screen === name;
  document.title = [settings.object, "gcsearch"].filter(Boolean).join(" · ");
  keepingFocus(() => fill(document.querySelector("main"), content));
  scrollTo(0, 0);
}

function listCollections({ collection, collections }) {
  const option = (value) => h("option", { value, selected: value === collection }, value);
  fill(switcher, [...new Set([...collections, collection])].map(option));
}

switcher.addEventListener("change", () => location.assign(collectionLink(switcher.value)));
addEventListener("hashchange", show);
addEventListener("unhandledrejection", (event) => complain(event.reason));
show();
