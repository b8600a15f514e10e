"""From pixels to what the network sees in each region of them."""

import math
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from gcsearch.features.neural.regions import nested_regions
from gcsearch.features.neural.transformer import Floats, Transformer
from gcsearch.records.descriptors import Pixels

REGIONS = 47
_TRAINED_SIDE = 224  # Smaller images are enlarged to a square of this side's area.
_LEAST_PATCHES_ACROSS = 2
_UNSEEN = -1e4  # As a logit of attention.
_RESIZED_CHANNELS = 128  # The most that OpenCV takes at once.


class Runtime(Protocol):
    """Runs a `Transformer` on one image, from any thread."""

    def encode(self, pixels: NDArray[np.uint8], offsets: Floats) -> tuple[Floats, Any]:
        """The output tokens, and the memory that `summarise` takes."""

    def summarise(self, tokens: Floats, bias: Floats, memory: Any) -> Floats: ...


class Sight(NamedTuple):
    """An image's patches and regions. The first region is the whole image. Vectors are of length 1.

    Attributes
    ----------
    patches : (rows, columns, width)
    boxes : (n_regions, 4)
        Left, top, right and bottom, as shares of the image's width and height.
    summaries : (n_regions, width)
        The class token, had it attended only to the patches in the box.
    means : (n_regions, width)
        Of the region's own patches.
    """

    patches: Floats
    boxes: Floats
    summaries: Floats
    means: Floats


class Network:
    """Looks at images whole, in their own proportions, at up to ``resolution`` squared pixels."""

    def __init__(self, transformer: Transformer, runtime: Runtime, resolution: int) -> None:
        self._patch, self._runtime, self._resolution = transformer.patch, runtime, resolution
        self._class_token, self._places = transformer.class_token, transformer.places
        self._offsets = lru_cache(maxsize=16)(self._offsets_for)

    def encode(self, pixels: Pixels) -> tuple[Floats, Any]:
        """As `Runtime.encode`: the class token comes first, then the patches row by row."""
        rows, columns = self._grid(*pixels.shape[:2])
        size = columns * self._patch, rows * self._patch
        how = cv2.INTER_AREA if pixels.size > 3 * 1.5 * math.prod(size) else cv2.INTER_CUBIC
        fitted = np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)
        cut = fitted.reshape(rows, self._patch, columns, -1).swapaxes(1, 2)
        inputs = np.pad(cut.reshape(rows * columns, -1), ((1, 0), (0, 0)))
        return self._runtime.encode(inputs, self._offsets(rows, columns))

    def look(self, pixels: Pixels) -> Sight:
        """One pass over the patches, and a much shorter one over the regions."""
        rows, columns = self._grid(*pixels.shape[:2])
        tokens, memory = self.encode(pixels)
        patches = unit(tokens[1:]).reshape(rows, columns, -1)
        means, boxes = nested_regions(patches, REGIONS)
        seen = np.zeros((REGIONS - 1, rows, columns), np.bool_)
        for window, (left, top, right, bottom) in zip(seen, boxes[1:], strict=True):
            window[top:bottom, left:right] = True
        bias = np.where(np.pad(seen.reshape(len(seen), -1), ((0, 0), (1, 0))), 0, _UNSEEN)
        queries = np.tile(self._class_token, (len(seen), 1))
        summaries = self._runtime.summarise(queries, bias.astype(np.float32), memory)
        shares = (boxes / (columns, rows, columns, rows)).astype(np.float32)
        return Sight(patches, shares, unit(np.vstack([tokens[:1], summaries])), unit(means))

    def _grid(self, height: int, width: int) -> tuple[int, int]:
        side = min(max(math.sqrt(height * width), _TRAINED_SIDE), self._resolution) / self._patch
        most = side / _LEAST_PATCHES_ACROSS  # Only a sliver of an image is stretched.
        stretch = min(max(math.sqrt(width / height), 1 / most), most)
        return round(side / stretch), round(side * stretch)

    def _offsets_for(self, rows: int, columns: int) -> Floats:
        starts = range(_RESIZED_CHANNELS, self._places.shape[2], _RESIZED_CHANNELS)
        resized = [
            cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC)
            for part in np.dsplit(self._places, starts)
        ]
        return np.vstack([self._class_token, np.dstack(resized).reshape(rows * columns, -1)])


def unit(vectors: Floats) -> Floats:
    """Scaled to length 1 along the last axis."""
    squares = np.einsum("...i,...i->...", vectors, vectors)[..., None]
    return np.asarray(vectors / np.sqrt(squares + np.float32(1e-12)))
