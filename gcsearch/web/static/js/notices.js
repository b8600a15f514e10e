// Messages and progress, over the page and out of its way.

import { get } from "./api.js";
import { h } from "./dom.js";
import { number } from "./format.js";
import { icon, prose } from "./widgets.js";

const tray = document.getElementById("notices");

function show(notice) {
  tray.append(notice);
  tray.togglePopover(false); // Opening it anew lifts it over any dialog.
  tray.togglePopover(true);
  return notice;
}

export function tell(message) {
  tray.querySelector(".passing")?.remove();
  const notice = show(h("div.notice.passing", {}, prose(message)));
  setTimeout(() => notice.remove(), 3000);
}

export function complain(error) {
  tray.querySelector(".error")?.remove();
  const notice = h(
    "div.notice.error.row",
    { role: "alert" },
    h("span.grow", {}, prose(error.message)),
    h("button", { "aria-label": "Dismiss", onclick: () => notice.remove() }, icon("cross")),
  );
  show(notice);
}

/** Shows a `progressMeter` while `work`, which is given it, lasts. */
export async function whileBusy(title, work) {
  const meter = progressMeter(title);
  const notice = show(h("div.notice", {}, meter.element));
  try {
    return await work(meter);
  } finally {
    notice.remove();
  }
}

/** A bar that can follow a job on the server to its result. */
export function progressMeter(title) {
  const bar = h("progress", { "aria-label": title });
  const stage = h("span.quiet.small", { "aria-hidden": true });

  async function follow(job) {
    while (!job.finished) {
      stage.textContent = job.total
        ? `${job.task} ${number(job.done)} of ${number(job.total)}`
        : job.task;
      if (job.total) bar.value = job.done / job.total;
      else bar.removeAttribute("value");
      job = await get(`jobs/${job.id}`);
    }
    if (job.error) throw new Error(job.error);
    return job.result;
  }

  const element = h("div.stack", {}, h("div.row", {}, h("span.grow", {}, title), stage), bar);
  return { element, follow };
}
