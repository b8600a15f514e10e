"""The yes-or-no questions that a descriptor answers about each of its cells."""

import numpy as np
from numpy.typing import NDArray

from gcsearch.features import edges
from gcsearch.records.explanation import Cue

EDGE_TESTS = "dominant edge", "distinctive edge", "strong edge"
TEXTURE_TESTS = (
    *("some contrast", "fair contrast", "high contrast"),
    *("dark lines", "light lines", "fine grain"),
    *("steps", "clean steps", "straight edges", "very straight edges"),
)
TINTS = {
    "light": (255, 255, 255),
    "dark": (0, 0, 0),
    "red": (220, 50, 50),
    "blue": (90, 150, 255),
    "yellow": (230, 210, 60),
}
COUNT = len(EDGE_TESTS) * edges.DIRECTIONS + len(TEXTURE_TESTS) + len(TINTS)


def cues(x: float, y: float, size: float) -> list[Cue]:
    """One cell's questions, in the order of `answers`."""
    tangents = (np.pi * (np.arange(edges.DIRECTIONS) / edges.DIRECTIONS + 0.5) % np.pi).tolist()
    return [
        *(Cue(x, y, size, test, angle) for test in EDGE_TESTS for angle in tangents),
        *(Cue(x, y, size, test) for test in TEXTURE_TESTS),
        *(Cue(x, y, size, tint, colour=colour) for tint, colour in TINTS.items()),
    ]


def answers(means: NDArray[np.float32]) -> NDArray[np.bool_]:
    """(CHANNELS, n_cells, n_descriptors) pooled attributes to (n_cells, COUNT, n_descriptors).

    Strengths are judged against the cell and against the whole descriptor, never in grey levels,
    so that contrast and exposure matter little.
    """
    strengths = means[: edges.DIRECTIONS]
    energy = np.sqrt(np.einsum("dcn,dcn->cn", strengths, strengths))
    contrast = energy.mean(axis=0) + 5
    shares = strengths / (energy + 0.3 * contrast)
    total = strengths.sum(axis=0) + 0.1 * contrast
    valley, ridge = means[edges.VALLEY], means[edges.RIDGE]
    return np.stack(
        [
            *(shares > 0.32),
            *(shares > 1.3 * shares.mean(axis=1, keepdims=True) + 0.02),
            *(strengths > 0.4 * contrast),
            *(energy > level * contrast for level in (0.25, 0.7, 1.3)),
            valley > 1.15 * ridge + 0.01 * contrast,
            ridge > 1.15 * valley + 0.01 * contrast,
            valley + ridge > 0.5 * total,
            *(means[edges.STEP] > level * total for level in (0.55, 0.7)),
            *(means[edges.STRAIGHT] > level * total for level in (0.42, 0.52)),
            *_tints(means),
        ],
        axis=1,
    )


def _tints(means: NDArray[np.float32]) -> NDArray[np.bool_]:
    inside = means[edges.INSIDE]
    luma, red, blue = means[edges.LUMA : edges.INSIDE] / (inside + 1e-3)
    usual = means[edges.LUMA].sum(axis=0) / inside.sum(axis=0)
    tints = np.stack([luma > usual + 15, luma < usual - 15, red > 137, blue > 134, blue < 116])
    tints &= inside > 0.3
    return tints
