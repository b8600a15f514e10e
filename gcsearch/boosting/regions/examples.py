"""Pick the regions that show the object: those under its marks, or else what examples share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gcsearch.boosting.regions.boxes import Boxes, overlap
from gcsearch.records.descriptors import Constellation, Features, Pixels, RegionFeatures
from gcsearch.records.labels import Box
from gcsearch.records.learning import Example

_GOOD_OVERLAP, _LEAST_OVERLAP = 0.6, 0.4  # Of a region with a mark.
_MOST_COMPARED = 24
_RIVALS = 0.25  # The share of the negatives, those most like a region, that count against it.
_REMATCHES = 2
_MOST_TAKEN = 4
_NEARLY, _VISIBLE = 0.8, 0.5  # Shares of the best region's fit.


@dataclass(frozen=True)
class Shown:
    """What one example shows of the object.

    Attributes
    ----------
    regions : (n_regions, dims)
        All of the image's.
    positives : (n_positives, dims)
    shapes : (n_marks, 4)
        Each mark as seen from the region that fits it, as in `Model.boxes`.
    """

    regions: NDArray[np.uint8]
    positives: NDArray[np.uint8]
    shapes: Boxes = field(default_factory=lambda: np.empty((0, 4)))


def marked(example: Example, described: Constellation, features: Features) -> Shown:
    """A mark that no region fits is cut out and described on its own."""
    boxes, size = described.positions / 255, np.tile(example.pixels.shape[1::-1], 2)
    positives, shapes = [], []
    for region in example.regions:
        x, y, width, height = region.box / size
        mark = np.array([x + width / 2, y + height / 2, width, height])
        fits = overlap(boxes, mark)
        if fits.max() < _LEAST_OVERLAP:
            cutting = features.describe(_cut_out(example.pixels, region.box))
            if any(cutting.points):
                positives.append(cutting.levels[:1])
                continue
        positives.append(described.levels[fits >= min(fits.max(), _GOOD_OVERLAP)])
        centre, extent = np.split(boxes[fits.argmax()], 2)
        shapes.append(np.append(mark[:2] - centre, mark[2:]) / np.tile(extent, 2))
    return Shown(described.levels, np.concatenate(positives), np.reshape(shapes, (-1, 4)))


def unmarked(
    images: Sequence[NDArray[np.uint8]],
    known: Sequence[Shown],
    others: NDArray[np.uint8],
    features: RegionFeatures,
) -> list[Shown]:
    """Find, among each image's (n_regions, dims) descriptors, what the other examples show too.

    ``others`` holds the descriptors of some images without the object, along a first axis. A lone
    example is taken to be about its most prominent regions.
    """
    usual = others.mean(axis=(0, 1), dtype=np.float32)
    if len(images) == 1 and not known:
        prominent = np.argsort(-features.prominence(images[0] - usual))[:_MOST_TAKEN]
        return [Shown(images[0], images[0][np.union1d(prominent, [0])])]
    chosen = []
    if not known:
        compared = np.stack(images[:_MOST_COMPARED])
        best = _commonness(compared, others, usual).argmax(axis=1)
        chosen = [image[at, None] for image, at in zip(compared, best, strict=True)]
    taught = sum(one.positives.mean(axis=0) - usual for one in known)
    for _ in range(_REMATCHES):
        looks = [regions.mean(axis=0) - usual for regions in chosen]
        total = taught + sum(looks)
        # An image is judged by the others alone, or it would never change its mind.
        looks += [np.zeros_like(usual)] * (len(images) - len(looks))
        chosen = [
            image[_nearly_best((image - usual) @ (total - own).astype(np.float32))]
            for image, own in zip(images, looks, strict=True)
        ]
    return [Shown(*pair) for pair in zip(images, chosen, strict=True)]


def _commonness(
    images: NDArray[np.uint8], others: NDArray[np.uint8], usual: NDArray[np.float32]
) -> NDArray[np.float32]:
    """How much better each region is matched in the other ``images`` than in ``others``."""
    n_images, n_regions, _ = images.shape
    every = np.vstack([images, others])[..., ::2] - usual[::2]  # Half the dimensions tell enough.
    own = every[:n_images]
    products = own.reshape(n_images * n_regions, -1) @ every.reshape(-1, own.shape[2]).T
    matches = products.reshape(n_images, n_regions, len(every), -1).max(axis=3)
    among, outside = matches[..., :n_images], np.sort(matches[..., n_images:])
    found = (among.sum(axis=2) - among.diagonal(axis1=0, axis2=2).T) / (n_images - 1)
    return np.asarray(found - outside[..., -math.ceil(_RIVALS * len(others)) :].mean(axis=2))


def _nearly_best(fits: NDArray[np.float32]) -> NDArray[np.intp]:
    """The best few regions, and the whole image unless the object is lost in it."""
    best = np.argsort(-fits)[:_MOST_TAKEN]
    lead = abs(fits.max())
    best = best[fits[best] >= fits.max() - (1 - _NEARLY) * lead]
    return np.union1d(best, [0]) if fits[0] >= _VISIBLE * lead else best


def _cut_out(pixels: Pixels, box: Box) -> Pixels:
    top, left = min(int(box.y), len(pixels) - 1), min(int(box.x), pixels.shape[1] - 1)
    return pixels[top : top + math.ceil(box.height), left : left + math.ceil(box.width)]
