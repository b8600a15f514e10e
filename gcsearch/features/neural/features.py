"""Describe each region by the signs of its two vectors in many directions."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.features.contour import ContourFeatures
from gcsearch.features.neural.loading import DEFAULT_RESOLUTION, network_for, settle
from gcsearch.features.neural.network import Sight
from gcsearch.features.neural.patches import RegionPatches, patches_of
from gcsearch.features.neural.rotations import projected
from gcsearch.records.descriptors import WHOLE_MARKS, Constellation, ModelShape, Pixels
from gcsearch.records.explanation import Cue
from gcsearch.records.network import NetworkChoices, NetworkSettings

_DIRECTIONS = 1920
_BLANK_RANGE = 4


class NeuralFeatures:
    """`RegionFeatures`: two nested cells, a region and its box, in place of a polar grid."""

    name = "neural"
    version = 2
    dims = 2 * _DIRECTIONS + WHOLE_MARKS
    levels = 1
    radii = (0.5,)
    model_shape = ModelShape(contexts=1, rounds=768)

    def __init__(self, settings: NetworkSettings | None) -> None:
        """Without ``settings``, the default network."""
        self._settings = settings
        self.working_area = (settings.resolution if settings else DEFAULT_RESOLUTION) ** 2
        self.patch_features = RegionPatches(self.look)

    def look(self, pixels: Pixels) -> Sight:
        """What the network sees."""
        self._settings = self._settings or settle(NetworkChoices(), None)
        return network_for(self._settings).look(pixels)

    def describe(self, pixels: Pixels) -> Constellation:
        sight = self.look(pixels)
        count = len(sight.boxes) if np.ptp(pixels, axis=(0, 1)).max() >= _BLANK_RANGE else 0
        signs = [projected(cell, _DIRECTIONS) > 0 for cell in (sight.summaries, sight.means)]
        low, high = np.hsplit(sight.boxes, 2)
        positions = np.rint(255 * np.hstack([(low + high) / 2, high - low])).astype(np.uint8)
        levels = np.pad(np.hstack(signs), ((0, 0), (0, WHOLE_MARKS))).view(np.uint8)
        levels[0, -WHOLE_MARKS:] = 1
        return Constellation(levels[:count], positions[:count], (count,), patches_of(sight))

    def prominence(self, centred: NDArray[np.float32]) -> NDArray[np.float32]:
        """The class token points the way of the main object's patches."""
        summaries, means = np.hsplit(centred[:, :-WHOLE_MARKS], 2)
        return np.asarray(means @ summaries[0])

    def cues(self) -> list[Cue]:
        box, region, whole = Cue(0, 0, 1, "box"), Cue(0, 0, 0.7, "region"), Cue(0, 0, 1, "whole")
        return [box] * _DIRECTIONS + [region] * _DIRECTIONS + [whole] * WHOLE_MARKS

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        return ContourFeatures().contours(pixels)
