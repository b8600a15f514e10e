// A model's precision-recall curve, by cross-validation of its marks.

import { post } from "../api.js";
import { fill, h, latest, svg } from "../dom.js";
import { counted, number, percent } from "../format.js";
import { progressMeter } from "../notices.js";
import { checkbox, emptyState, figures, heading } from "../widgets.js";

const TICKS = [0, 0.25, 0.5, 0.75, 1];
const across = (recall) => 52 + 380 * recall;
const down = (precision) => 290 - 280 * precision;

// Each costs several trainings, so they are kept while the model and its counts stay the same.
const measured = new Map();

/** `showAt` puts the curve's dot, and the figures over it, at a threshold. */
export function accuracyCard(object) {
  const body = h("div.stack");
  const summary = h("div");
  const dot = svg("circle", { r: 6 });
  let evaluation;
  let threshold;

  function showAt(score) {
    threshold = score;
    if (!evaluation) return;
    const { thresholds, precision, recall } = evaluation.curve;
    const at = thresholds.findLastIndex((one) => one >= score);
    dot.setAttribute("cx", across(recall[at] ?? 0));
    dot.setAttribute("cy", down(precision[at] ?? precision[0]));
    const averagePrecision = evaluation.average_precision.toFixed(2);
    fill(
      summary,
      figures({
        Precision: percent(precision[at]),
        Recall: percent(recall[at] ?? 0),
        "Average precision": averagePrecision,
      }),
    );
  }

  const measure = latest(
    (assumeAbsent) => evaluate(object, assumeAbsent, body).catch((error) => error),
    (outcome) => {
      if (outcome instanceof Error)
        return fill(body, emptyState("chart", "No curve yet", outcome.message));
      evaluation = outcome;
      const { folds, positives, negatives } = evaluation;
      const method = `${folds}-fold cross-validation of ${counted(positives, "image")} with the object and ${number(negatives)} without.`;
      fill(body, summary, chart(evaluation.curve, dot), h("p.quiet.small", {}, method));
      showAt(threshold);
    },
  );

  measure(false);
  const element = h(
    "section.card.stack",
    {},
    heading(
      "h2",
      "Precision and recall",
      "On marked images, each scored by a model that never saw it.",
    ),
    body,
    checkbox("Count unmarked images as wrong", {
      onchange: (event) => measure(event.target.checked),
    }),
  );
  return { element, showAt };
}

async function evaluate(object, assumeAbsent, body) {
  if (object.present < 2)
    throw new Error("Mark at least two images right: one to learn from, and one to try it on.");
  const key = JSON.stringify([object, assumeAbsent]);
  if (!measured.has(key)) {
    const meter = progressMeter("Measuring");
    const started = post("model/evaluation", { name: object.name, assume_absent: assumeAbsent });
    measured.set(key, { meter, outcome: started.then(meter.follow) });
  }
  const { meter, outcome } = measured.get(key);
  fill(body, meter.element);
  return outcome.catch((error) => {
    measured.delete(key);
    // The server's advice is worded for the command line.
    throw new Error(error.message.replace("pass --assume-absent", "tick the box below"));
  });
}

function chart({ precision, recall }, dot) {
  // Steps, whose area is the average precision.
  const steps = recall
    .flatMap((r, at) => [recall[at - 1] ?? 0, r].map((x) => `${across(x)},${down(precision[at])}`))
    .join(" ");
  return svg(
    "svg.chart",
    { viewBox: "0 0 446 334", role: "img", "aria-label": "Precision against recall" },
    TICKS.map((tick) => [
      svg("line", { x1: across(0), x2: across(1), y1: down(tick), y2: down(tick) }),
      svg("text", { x: 32, y: down(tick) }, percent(tick)),
      svg("text", { x: across(tick), y: 305 }, percent(tick)),
    ]),
    svg("text", { x: across(0.5), y: 326 }, "Recall"),
    svg("text", { transform: `translate(5 ${down(0.5)}) rotate(-90)` }, "Precision"),
    svg("polygon", { points: `${across(0)},${down(0)} ${steps} ${across(1)},${down(0)}` }),
    svg("polyline", { points: steps }),
    dot,
  );
}
