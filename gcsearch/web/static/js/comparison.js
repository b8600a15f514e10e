// A stored image's features, sized and coloured by weight, beside their matches in the query.

import { post } from "./api.js";
import { openDialog } from "./dialog.js";
import { h, svg } from "./dom.js";
import { number } from "./format.js";
import { storedPicture } from "./pictures.js";
import { link } from "./route.js";
import { icon } from "./widgets.js";

const SIDE = 480; // Each picture is fitted into a square of this many units.
const GAP = 12;
const LINKED = 10;

/** Where a picture lies in the drawing, and a function that takes its pixels there. */
function placed(picture, left, height) {
  const scale = SIDE / Math.max(picture.width, picture.height);
  const size = { width: picture.width * scale, height: picture.height * scale };
  const [x, y] = [left + (SIDE - size.width) / 2, (height - size.height) / 2];
  return {
    image: svg("image", { href: picture.url, x, y, ...size }),
    at: ([across, down]) => [x + across * scale, y + down * scale],
  };
}

function drawn(stored, query, matches) {
  const height = Math.max(
    ...[stored, query].map((one) => SIDE * Math.min(1, one.height / one.width)),
  );
  const [source, target] = [placed(stored, 0, height), placed(query, SIDE + GAP, height)];
  const isLearned = matches[0].weight > matches.at(-1).weight;
  const weighted = matches.filter(({ weight }) => weight > 0);
  weighted.sort((a, b) => b.weight - a.weight || a.distance - b.distance);

  function feature(match, rank) {
    const share = isLearned ? Math.sqrt(match.weight / matches[0].weight) : 0.25;
    const [[x1, y1], [x2, y2]] = [source.at(match.source), target.at(match.target)];
    const group = svg(
      rank < LINKED ? "g.linked" : "g",
      {},
      svg(
        "title",
        {},
        `${match.kind}: weight ${match.weight.toPrecision(2)}, distance ${match.distance.toPrecision(3)}`,
      ),
      svg("line", { x1, y1, x2, y2 }),
      svg("circle.target", { cx: x2, cy: y2, r: 4 }),
      svg("circle", { cx: x1, cy: y1, r: 1.5 + 8 * share }),
    );
    group.style.setProperty("--share", `${100 * share}%`);
    return group;
  }

  const features = weighted.map(feature).reverse(); // The heaviest end up on top.
  const explanation = isLearned
    ? `${number(weighted.length)} of ${number(matches.length)} features count. Lines join the heaviest to their matches; point at any for its own.`
    : "This image’s features weigh the same: label it and learn weights to change that. Lines join the closest matches.";
  return {
    picture: svg(
      "svg.comparison",
      { viewBox: `0 0 ${2 * SIDE + GAP} ${height}`, role: "img", "aria-label": explanation },
      source.image,
      target.image,
      features,
    ),
    legend: [
      isLearned && h("span.scale", {}, "Light", h("i"), "Heavy"),
      h("span.grow", {}, explanation),
    ],
  };
}

export async function openComparison(image, query, isBoxed) {
  const stored = storedPicture(image);
  const { distance, matches } = await post(
    `likeness/comparisons/${image.id}`,
    { stored: query.image?.id },
    query.file,
  );
  const { picture, legend } = drawn(stored, query, matches);
  const onward = h(
    "a.button",
    { href: link("similar", { image: image.id }) },
    icon("search"),
    "More like this",
  );
  openDialog(
    stored.title,
    `At a distance of ${distance.toFixed(2)} from ${isBoxed ? "the whole of " : ""}${query.title}`,
    picture,
    h("footer.row.quiet.small", {}, legend, onward),
  );
}
