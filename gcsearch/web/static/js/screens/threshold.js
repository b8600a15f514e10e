// A slider over the collection's scores, with the images on either side of it.

import { get } from "../api.js";
import { fill, h, latest } from "../dom.js";
import { number } from "../format.js";
import { tile } from "../tile.js";
import { figures, heading } from "../widgets.js";

const SETTLE_MS = 80;

/** `onslide` hears each score at once; `oncut` hears the server's answer for it. */
export async function thresholdCard({ name, threshold }, histogram, { onslide, oncut }) {
  const slider = h("input", {
    type: "range",
    min: 0,
    max: 1,
    step: 0.005,
    "aria-label": "Threshold",
    oninput: () => slide(slider.valueAsNumber),
  });
  const reset = h(
    "button.link.small",
    { onclick: () => slide(threshold) },
    "Back to the model’s own",
  );
  const summary = h("div.grow");
  const sides = h("div.stack");
  const bars = barsOf(histogram);
  let settling;

  const side = (title, hits) =>
    hits.length > 0 && [
      h("h3.quiet.small", {}, title),
      h(
        "div.thirds",
        {},
        hits.map((hit) => tile(hit, { name })),
      ),
    ];

  const cut = latest(
    async (score) => ({ score, ...(await get("model/cut", { name, min_score: score })) }),
    (answer) => {
      fill(
        summary,
        figures({ Threshold: answer.score.toFixed(3), "Images kept": number(answer.count) }),
      );
      const firstOut = answer.first_out.map((hit) => ({ ...hit, match: false }));
      const lastIn = answer.last_in.map((hit) => ({ ...hit, match: true }));
      fill(sides, side("The last ones kept", lastIn), side("The first ones left out", firstOut));
      oncut(answer);
    },
  );

  function show(score) {
    slider.value = score;
    reset.hidden = score === threshold;
    bars.forEach((bar, at) => bar.classList.toggle("kept", (at + 0.5) / bars.length >= score));
    onslide(score);
  }

  function slide(score) {
    show(score);
    clearTimeout(settling);
    settling = setTimeout(cut, SETTLE_MS, score);
  }

  show(threshold);
  await cut(threshold);
  return h(
    "section.card.stack",
    {},
    heading("h2", "Threshold", "Higher keeps fewer wrong images, and misses more."),
    h("div.row", {}, summary, reset),
    h("div.histogram", { role: "img", "aria-label": "How many images have each score" }, bars),
    slider,
    sides,
  );
}

/** Heights are logarithmic, since nearly all images score near zero. */
function barsOf(histogram) {
  const tallest = Math.log1p(Math.max(...histogram));
  return histogram.map((count) => {
    const bar = h("div", { title: number(count) });
    bar.style.height = `${(100 * Math.log1p(count)) / tallest}%`;
    return bar;
  });
}
