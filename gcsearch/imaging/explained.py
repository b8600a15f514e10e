"""Draw an explanation: the box, the parts, the contours, and the cells that the stumps test."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from gcsearch.records.descriptors import Features, Pixels
from gcsearch.records.explanation import Cue, Explanation, MatchedPart, Stump
from gcsearch.records.labels import Box

Colour = tuple[int, int, int]

# Blue and vermilion stay apart for colour-blind readers too.
FOR, AGAINST, BOX = (0, 114, 178), (213, 94, 0), (255, 200, 0)
INK, GREY, PAPER, MAT = (32, 33, 36), (120, 125, 132), (255, 255, 255), (241, 243, 244)

CLOSE_UPS = 4
TILE, GAP, CAPTION, LEGEND = 320, 16, 34, 44
OVERSAMPLING = 2  # Pillow does not smooth edges, so draw larger and reduce.


@dataclass(frozen=True)
class Panel:
    """A window on the image. Places are in pixels of the original, and lengths in the panel's."""

    image: Image.Image
    left: float = 0
    top: float = 0
    zoom: float = 1

    @classmethod
    def of(cls, source: Image.Image, width: int, window: Box, size: tuple[int, int]) -> "Panel":
        """Centre ``window`` of an original that is ``width`` wide, and that ``source`` shows."""
        zoom = min(size[0] / window.width, size[1] / window.height)
        left = window.x + (window.width - size[0] / zoom) / 2
        top = window.y + (window.height - size[1] / zoom) / 2
        unit = source.width / width
        image = source.transform(
            (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING),
            Image.Transform.EXTENT,
            [unit * edge for edge in (left, top, left + size[0] / zoom, top + size[1] / zoom)],
            Image.Resampling.BICUBIC,
            fillcolor=MAT,
        )
        return cls(image, left, top, zoom)

    def frame(self, box: Box) -> None:
        corners = self._at(box.x, box.y), self._at(box.x + box.width, box.y + box.height)
        self._pen.rectangle(corners, outline=BOX, width=3 * OVERSAMPLING)

    def disc(
        self, x: float, y: float, radius: float, fill: Colour | None, rim: Colour, width: float = 1
    ) -> None:
        self._pen.circle(
            self._at(x, y), radius * OVERSAMPLING, fill, rim, int(width * OVERSAMPLING)
        )

    def stroke(
        self, x: float, y: float, angle: float, length: float, colour: Colour, width: float
    ) -> None:
        half = length / self.zoom / 2
        across, down = half * math.cos(angle), half * math.sin(angle)
        ends = self._at(x - across, y - down), self._at(x + across, y + down)
        self._pen.line(ends, colour, int(width * OVERSAMPLING))

    def write(self, x: float, y: float, text: str, colour: Colour, anchor: str = "lm") -> float:
        """Returns the text's width."""
        font = ImageFont.load_default(15 * OVERSAMPLING)
        self._pen.text(self._at(x, y), text, colour, font, anchor)
        return font.getlength(text) / OVERSAMPLING

    def paste(self, other: "Panel", x: int, y: int, caption: str) -> None:
        self.write(x, y + CAPTION * 0.6, caption, INK)
        self.image.paste(other.image, (x * OVERSAMPLING, (y + CAPTION) * OVERSAMPLING))

    @property
    def _pen(self) -> ImageDraw.ImageDraw:
        return ImageDraw.Draw(self.image)

    def _at(self, x: float, y: float) -> tuple[float, float]:
        scale = self.zoom * OVERSAMPLING
        return (x - self.left) * scale, (y - self.top) * scale


def draw_explanation(explanation: Explanation, pixels: Pixels, features: Features) -> Image.Image:
    """The whole image twice, above close-ups of a few well-fitting parts."""
    photo = Image.fromarray(pixels)
    faintness = 1 - features.contours(pixels)
    contours = ImageOps.colorize(Image.fromarray((255 * faintness).astype(np.uint8)), GREY, PAPER)
    shown = _spread_out(explanation.parts, explanation.radius / 2)

    half = (CLOSE_UPS * (TILE + GAP)) // 2 - GAP
    height = int(np.clip(half * explanation.height / explanation.width, 0.4 * half, 0.8 * half))
    whole = Box(0, 0, explanation.width, explanation.height)
    found, traced = (
        Panel.of(one, explanation.width, whole, (half, height)) for one in (photo, contours)
    )
    _mark_parts(found, explanation, shown)
    _mark_edges(traced, explanation)

    size = 2 * half + 3 * GAP, 2 * CAPTION + height + TILE + LEGEND
    sheet = Panel(Image.new("RGB", (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING), PAPER))
    verdict = f"Score {explanation.score:.3f}, {'a' if explanation.match else 'no'} match"
    sheet.paste(found, GAP, 0, f"{verdict}: the box, and the parts that agree on it")
    sheet.paste(traced, half + 2 * GAP, 0, "Contours, and the edges that those parts found")
    faded = Image.blend(contours, Image.new("RGB", contours.size, PAPER), 0.35)
    for index, part in enumerate(shown):
        close_up = _close_up(faded, explanation, part, features.cues())
        helping = sum(stump.helps for stump in part.stumps)
        caption = f"Part {index + 1}: {helping} of {len(part.stumps)} stumps as expected"
        sheet.paste(close_up, GAP + index * (TILE + GAP), CAPTION + height, caption)
    _legend(sheet, size[1] - LEGEND / 2)
    return sheet.image.reduce(OVERSAMPLING)


def _spread_out(parts: Iterable[MatchedPart], apart: float) -> list[MatchedPart]:
    """The first `CLOSE_UPS`, passing over those near an earlier one while others remain."""
    remaining = list(parts)
    chosen: list[MatchedPart] = []

    def room(part: MatchedPart) -> float:
        return min([apart, *(math.hypot(part.x - one.x, part.y - one.y) for one in chosen)])

    while remaining and len(chosen) < CLOSE_UPS:
        chosen.append(max(remaining, key=room))
        remaining.remove(chosen[-1])
    return chosen


def _mark_parts(panel: Panel, explanation: Explanation, shown: Sequence[MatchedPart]) -> None:
    panel.frame(explanation.box)
    for part in explanation.parts:
        panel.disc(part.x, part.y, 5, FOR, PAPER, 1.5)
    for number, part in reversed(list(enumerate(shown, 1))):
        panel.disc(part.x, part.y, 12, FOR, PAPER, 1.5)
        panel.write(part.x, part.y, str(number), PAPER, "mm")


def _mark_edges(panel: Panel, explanation: Explanation) -> None:
    panel.frame(explanation.box)
    radius = explanation.radius
    for part in explanation.parts:
        for stump in part.stumps:
            cue = stump.cue
            if stump.fired and stump.helps and cue.angle is not None:
                x, y = part.x + radius * cue.x, part.y + radius * cue.y
                panel.stroke(x, y, cue.angle, 0.12 * radius * panel.zoom, FOR, 1.5)


def _close_up(
    contours: Image.Image, explanation: Explanation, part: MatchedPart, cues: Sequence[Cue]
) -> Panel:
    """A part's grid of cells, with a mark for each stump in the cell that it tests."""
    radius = explanation.radius
    cells = {(cue.x, cue.y, cue.size) for cue in cues}
    reach = 1.02 * radius * max(max(abs(x), abs(y)) + size for x, y, size in cells)
    window = Box(part.x - reach, part.y - reach, 2 * reach, 2 * reach)
    panel = Panel.of(contours, explanation.width, window, (TILE, TILE))
    scale = radius * panel.zoom
    for x, y, size in cells:
        panel.disc(part.x + radius * x, part.y + radius * y, size * scale, None, _pale(GREY))
    for stump in sorted(part.stumps, key=lambda stump: (stump.helps, stump.cue.angle is None)):
        cue = stump.cue
        _mark(panel, part.x + radius * cue.x, part.y + radius * cue.y, cue.size * scale, stump)
    return panel


def _mark(panel: Panel, x: float, y: float, size: float, stump: Stump) -> None:
    colour = FOR if stump.weight > 0 else AGAINST
    colour = colour if stump.helps else _pale(colour)
    if stump.cue.angle is not None:
        panel.stroke(x, y, stump.cue.angle, 1.5 * size, colour, 3)
    elif stump.cue.colour is not None:
        panel.disc(x, y, 6.5, stump.cue.colour, colour, 2)
    else:
        panel.disc(x, y, size, None, colour, 1.5)


def _legend(sheet: Panel, y: float) -> None:
    edge = Cue(0, 0, 0, "", angle=-0.6)
    entries = {
        "edge that should be there": Stump(edge, 1, 1, True),
        "edge that should not": Stump(edge, 1, -1, False),
        "colour or shade": Stump(Cue(0, 0, 0, "", colour=BOX), 1, 1, True),
        "contrast, or another attribute": Stump(Cue(0, 0, 0, ""), 1, 1, True),
        "pale: not as expected in this image": Stump(edge, 1, 1, False),
    }
    x = GAP + 10.0
    for text, stump in entries.items():
        _mark(sheet, x, y, 10, stump)
        x += 66 + sheet.write(x + 18, y, text, INK)


def _pale(colour: Colour) -> Colour:
    red, green, blue = (round(255 - 0.38 * (255 - channel)) for channel in colour)
    return red, green, blue
