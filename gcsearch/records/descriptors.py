"""An image on its way from pixels to postings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from gcsearch.records.explanation import Cue

if TYPE_CHECKING:
    from gcsearch.records.patches import Patches, PatchFeatures

Pixels = NDArray[np.uint8]
"""(height, width, 3), RGB."""

WHOLE_MARKS = 4
"""The last dimensions of `RegionFeatures`, this many, are set in the whole image's region alone."""


@dataclass(frozen=True)
class Picture:
    """An upright image at working size, and the size of its upright original."""

    pixels: Pixels
    width: int
    height: int


@dataclass(frozen=True)
class Constellation:
    """The descriptors of one image, scale after scale.

    Attributes
    ----------
    levels : (n_descriptors, dims)
        Each value lies in ``0..Features.levels``.
    positions : (n_descriptors, 2 or 4)
        Reference points as (x, y), in 255ths of the image's width and height. A region has its
        box's centre, then the box's width and height.
    points
        Descriptors at each scale. All positive, or all zero for a blank image.
    patches
        From `RegionFeatures`, which get them at no further cost.
    """

    levels: NDArray[np.uint8]
    positions: NDArray[np.uint8]
    points: tuple[int, ...]
    patches: "Patches | None" = None

    @classmethod
    def blank(cls, features: "Features") -> "Constellation":
        nothing = np.empty((0, features.dims), np.uint8), np.empty((0, 2), np.uint8)
        return cls(*nothing, (0,) * len(features.radii))


class ModelShape(NamedTuple):
    """The contexts of a model, the stumps of each, and whether all choose from one small pool."""

    contexts: int
    rounds: int
    pooled: bool = False


class Features(Protocol):
    """A way to describe images. A collection keeps one for life."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> int:
        """Raised whenever the same pixels would give other descriptors."""

    @property
    def working_area(self) -> int:
        """Pixels that a larger image is reduced to before it is described."""

    @property
    def dims(self) -> int: ...

    @property
    def levels(self) -> int:
        """The highest level, which is also the number of posting lists per dimension."""

    @property
    def radii(self) -> tuple[float, ...]:
        """A descriptor's reach at each scale, as a share of sqrt(width * height)."""

    @property
    def model_shape(self) -> ModelShape:
        """What suits these descriptors, unless the user says otherwise."""

    def describe(self, pixels: Pixels) -> Constellation:
        """Describe an image of any size. Safe from threads, and mostly free of the GIL."""

    def cues(self) -> Sequence[Cue]:
        """What each dimension measures."""

    def contours(self, pixels: Pixels) -> NDArray[np.float32]:
        """The (height, width) strength, in 0..1, of the image's contours. For display."""


@runtime_checkable
class RegionFeatures(Features, Protocol):
    """Features whose descriptors are regions at one scale, the first being the whole image.

    They are slow to compute, and hardly change with an object's size, side or background.
    """

    @property
    def patch_features(self) -> "PatchFeatures": ...

    def prominence(self, centred: NDArray[np.float32]) -> NDArray[np.float32]:
        """How much each region is what its image is about, given levels less their usual ones."""


@dataclass(frozen=True)
class Segment:
    """Posting lists over a group of images.

    An image with fewer descriptors than ``points`` repeats some, which no maximum can notice.

    Attributes
    ----------
    stumps : (n_lists, 2)
        The (dim, value) of each list held here, in increasing order.
    hits : (n_lists, n_descriptors, ceil(n_images / 8))
        One bit per image, high bit first: set where its descriptor's level in dim is >= value.
    points
        Descriptors at each scale.
    positions : (n_images, n_descriptors, 2 or 4)
        As in `Constellation`.
    sizes : (n_images, 2)
        Width and height of each original.
    """

    stumps: NDArray[np.int16]
    hits: NDArray[np.uint8]
    points: tuple[int, ...]
    positions: NDArray[np.uint8]
    sizes: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.sizes)
