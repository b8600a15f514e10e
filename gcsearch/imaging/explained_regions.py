"""Draw an explanation whose descriptors are regions: where the votes lie, and the best regions."""

from itertools import islice

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gcsearch.imaging.explained import (
    CAPTION,
    CLOSE_UPS,
    FOR,
    GAP,
    OVERSAMPLING,
    PAPER,
    TILE,
    Panel,
)
from gcsearch.records.descriptors import Features, Pixels
from gcsearch.records.explanation import Explanation, VotedRegion
from gcsearch.records.labels import Box


def draw_regions(explanation: Explanation, pixels: Pixels, features: Features) -> Image.Image:
    """The image, beside a map of its regions' votes, above the best few regions."""
    photo, votes = Image.fromarray(pixels), _tinted(explanation, features.contours(pixels))
    half = (CLOSE_UPS * (TILE + GAP)) // 2 - GAP
    height = int(np.clip(half * explanation.height / explanation.width, 0.4 * half, 0.8 * half))
    size = 2 * half + 3 * GAP, 2 * CAPTION + height + TILE + GAP
    sheet = Panel(Image.new("RGB", (size[0] * OVERSAMPLING, size[1] * OVERSAMPLING), PAPER))

    verdict = f"Score {explanation.score:.3f}, {'a' if explanation.match else 'no'} match"
    if explanation.score > explanation.regions[0].score:
        verdict += ", helped by the whole image"
    views = {f"{verdict}: the box": photo, "The votes of the regions, the more the bluer": votes}
    whole = Box(0, 0, explanation.width, explanation.height)
    for column, (caption, image) in enumerate(views.items()):
        panel = Panel.of(image, explanation.width, whole, (half, height))
        panel.frame(explanation.box)
        sheet.paste(panel, GAP + column * (half + GAP), 0, caption)
    best: dict[Box, VotedRegion] = {}
    for region in explanation.regions:
        best.setdefault(region.box, region)  # A region and its larger part often share a box.
    for column, region in enumerate(islice(best.values(), CLOSE_UPS)):
        panel = Panel.of(photo, explanation.width, region.box, (TILE, TILE))
        panel.frame(region.box)
        caption = f"Region {column + 1}: score {region.score:.3f}"
        sheet.paste(panel, GAP + column * (TILE + GAP), CAPTION + height, caption)
    return sheet.image.reduce(OVERSAMPLING)


def _tinted(explanation: Explanation, contours: NDArray[np.float32]) -> Image.Image:
    """Contours, on the mean votes of the boxes over each pixel. Smaller boxes count for more."""
    votes, weights = np.zeros(contours.shape), np.full(contours.shape, 1e-9)
    zoom = contours.shape[1] / explanation.width
    for region in explanation.regions:
        x, y, width, height = (round(zoom * value) for value in region.box)
        inside, weight = np.s_[y : y + height, x : x + width], 1 / max(width * height, 1)
        votes[inside] += weight * region.votes
        weights[inside] += weight
    heat = np.clip(votes / weights / max(explanation.regions[0].votes, 1), 0, 1)[..., None]
    tint = heat * FOR + (1 - heat) * PAPER
    return Image.fromarray((tint * (1 - 0.6 * contours[..., None])).astype(np.uint8))
