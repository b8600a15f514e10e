"""The largest regions' vectors, as the patches that `similar` and `classify` match."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gcsearch.features.neural.network import Sight
from gcsearch.features.neural.rotations import projected
from gcsearch.records.descriptors import Pixels
from gcsearch.records.patches import EMBEDDING_BITS, Patches, Recipe

_REGIONS = 15
_HALF = 192
_LENGTHS = 100, 60  # Of half a box's vector and of half a region's, in byte values.
_IMAGE_SPAN = 16  # Positions are kept for display, so they count for little.


class RegionPatches:
    """`PatchFeatures`. Each half of a vector is a kind, since a feature has at most 256 bytes."""

    version = 1
    kinds = "box", "box", "region", "region"
    counts = (_REGIONS,) * len(kinds)
    dims = _HALF + 2
    usual_distance = 103.0
    recipe = Recipe(margin=2, cost_scale=16, voters=16)

    def __init__(self, look: Callable[[Pixels], Sight]) -> None:
        self._look = look

    def describe(self, pixels: Pixels) -> Patches:
        return patches_of(self._look(pixels))

    def positions(self, features: NDArray[np.uint8]) -> NDArray[np.float64]:
        return features[:, -2:] / _IMAGE_SPAN


def patches_of(sight: Sight) -> Patches:
    halves = [
        half * length * np.sqrt(vectors.shape[1] / _HALF)
        for vectors, length in zip((sight.summaries, sight.means), _LENGTHS, strict=True)
        for half in np.hsplit(projected(vectors[:_REGIONS], 2 * _HALF), 2)
    ]
    features = np.empty((len(halves), _REGIONS, RegionPatches.dims), np.uint8)
    features[..., :-2] = np.clip(np.rint(halves) + 128, 0, 255)
    centres = sight.boxes[:_REGIONS].reshape(-1, 2, 2).mean(axis=1)
    features[..., -2:] = np.rint(_IMAGE_SPAN * centres)
    embedding = np.packbits(projected(sight.summaries[:1], EMBEDDING_BITS) > 0)
    return Patches(features.reshape(-1, RegionPatches.dims), embedding)
