"""Settings that come from the environment, and choices that users make."""

from dataclasses import dataclass
from typing import Literal

Booster = Literal["joint", "adaboost"]


@dataclass(frozen=True)
class TrainingSettings:
    """How to learn an object. ``None`` leaves the choice to gcsearch."""

    booster: Booster = "joint"
    contexts: int | None = None
    rounds: int | None = None
    """Stumps per context, on average."""
    seed: int = 0
