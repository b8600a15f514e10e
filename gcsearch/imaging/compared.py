"""Draw a comparison: one image's features coloured by weight, and their matches in the other."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from gcsearch.imaging.explained import (
    CAPTION,
    GAP,
    GREY,
    INK,
    LEGEND,
    OVERSAMPLING,
    PAPER,
    Colour,
    Panel,
)
from gcsearch.records.descriptors import Picture
from gcsearch.records.labels import Box
from gcsearch.records.likeness import Comparison, Match

_TILE = 420, 320
_NUMBERED = 5
_RAMP = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_PLASMA)[0, :, ::-1]


def draw_comparison(
    comparison: Comparison, source: Picture, target: Picture, kinds: Sequence[str]
) -> Image.Image:
    """A column for each kind of feature, with the stored image above the other."""
    heaviest = comparison.matches[0].weight
    width = max(len(kinds), 2) * (_TILE[0] + GAP) + GAP
    height = 2 * (CAPTION + _TILE[1]) + LEGEND
    sheet = Panel(Image.new("RGB", (width * OVERSAMPLING, height * OVERSAMPLING), PAPER))
    for column, kind in enumerate(kinds):
        matches = [match for match in comparison.matches if match.kind == kind]
        above, below = _faded(source), _faded(target)
        _mark(above, below, matches, heaviest)
        share = sum(m.weight for m in matches) / sum(m.weight for m in comparison.matches)
        left = GAP + column * (_TILE[0] + GAP)
        sheet.paste(above, left, 0, f"{kind.capitalize()}: {share:.0%} of the weight")
        sheet.paste(below, left, CAPTION + _TILE[1], "Their matches in the other image")
    _legend(sheet, height - LEGEND / 2, comparison.distance)
    return sheet.image.reduce(OVERSAMPLING)


def _faded(picture: Picture) -> Panel:
    photo = Image.fromarray(picture.pixels)
    pale = Image.blend(photo, Image.new("RGB", photo.size, PAPER), 0.3)
    return Panel.of(pale, picture.width, Box(0, 0, picture.width, picture.height), _TILE)


def _mark(above: Panel, below: Panel, matches: Sequence[Match], heaviest: float) -> None:
    """The heaviest last, so that they lie on top, and numbered, so that they can be paired."""
    for place, match in reversed(list(enumerate(matches, 1))):
        if not match.weight:
            above.disc(*match.source, 2.5, PAPER, GREY)
            continue
        share = match.weight / heaviest
        numbered = place <= _NUMBERED
        for panel, point in ((above, match.source), (below, match.target)):
            panel.disc(*point, 10.5 if numbered else 3 + 4 * share, _colour(share), PAPER)
            if numbered:
                panel.write(*point, str(place), INK if share > 0.6 else PAPER, "mm")


def _colour(share: float) -> Colour:
    red, green, blue = _RAMP[round(255 * share)].tolist()
    return red, green, blue


def _legend(sheet: Panel, y: float, distance: float) -> None:
    x = GAP + 40 + sheet.write(GAP, y, f"Distance {distance:.3f}", INK)
    sheet.disc(x, y, 2.5, PAPER, GREY)
    x += 50 + sheet.write(x + 10, y, "no weight", INK)
    x += 10 + sheet.write(x, y, "light", INK)
    for step in range(128):
        sheet.stroke(x + step, y, math.pi / 2, 12, _colour(step / 127), 1.5)
    sheet.write(x + 138, y, "heavy", INK)
