"""Why a model scores an image as it does."""

from dataclasses import dataclass
from typing import NamedTuple

from gcsearch.records.labels import Box


class Cue(NamedTuple):
    """What one dimension of a descriptor measures.

    Attributes
    ----------
    x, y, size
        The cell's centre, as seen from the reference point, and its radius: in descriptor radii.
    attribute
        In a word or two.
    angle
        Of an edge's tangent, in radians from +x toward +y.
    colour
        RGB, for an attribute that is a colour or a shade.
    """

    x: float
    y: float
    size: float
    attribute: str
    angle: float | None = None
    colour: tuple[int, int, int] | None = None


@dataclass(frozen=True)
class Stump:
    """A test on a cue. If ``fired``, its weight counts: for the object or, below 0, against."""

    cue: Cue
    value: int
    weight: int
    fired: bool

    @property
    def helps(self) -> bool:
        """Whether the image is, in this respect, as the model expects the object to be."""
        return self.fired == (self.weight > 0)


@dataclass(frozen=True)
class MatchedPart:
    """A context at its best reference point, in pixels of the original."""

    context: int
    x: float
    y: float
    stumps: tuple[Stump, ...]

    @property
    def fit(self) -> float:
        """The share of the stumps' weight that helps."""
        helping = sum(abs(stump.weight) for stump in self.stumps if stump.helps)
        return helping / sum(abs(stump.weight) for stump in self.stumps)


@dataclass(frozen=True)
class VotedRegion:
    """A descriptor with a box of its own, and what the model makes of it alone."""

    box: Box
    votes: int
    score: float


@dataclass(frozen=True)
class Explanation:
    """An image's best object, and the parts that agree on it, best fit first.

    ``width`` and ``height`` are the original's, and ``radius`` is the descriptors' in its pixels.
    Features that describe ``regions`` give them all, best first.
    """

    key: str
    width: int
    height: int
    score: float
    match: bool
    box: Box
    radius: float
    parts: tuple[MatchedPart, ...]
    regions: tuple[VotedRegion, ...] = ()
