"""Which pretrained network the neural features use."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkChoices:
    """What a caller asks for. ``None`` takes the collection's own, or else the default."""

    weights: str | None = None
    resolution: int | None = None
    sha256: str | None = None

    @classmethod
    def of(cls, weights: str | os.PathLike[str] | None, resolution: int | None) -> "NetworkChoices":
        return cls(None if weights is None else os.fspath(weights), resolution)


@dataclass(frozen=True)
class NetworkSettings:
    """The network that a collection was built with."""

    weights: str
    """A model on the Hugging Face hub, or a folder."""
    sha256: str
    resolution: int
    """Larger images are reduced to the area of a square with this side."""
