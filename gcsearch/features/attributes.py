"""The yes-or-no questions that a descriptor answers about each of its cells."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.features import edges
from gcsearch.features.correlogram import CHANNELS
from gcsearch.features.lanes import LANES, load, repeat, store, transpose, zeros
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


def answers(means: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(n_descriptors, n_cells, CHANNELS) pooled attributes to (n_cells, COUNT, n_descriptors).

    `LANES` divides n_descriptors. Strengths are judged against the cell and against the whole
    descriptor, never in grey levels, so that contrast and exposure matter little.
    """
    n_descriptors, n_cells, _ = means.shape
    found = np.empty((n_cells, COUNT, n_descriptors), np.uint8)
    _answer(means, found)
    return found


@njit(cache=True, nogil=True)
def _answer(means: NDArray[np.float32], found: NDArray[np.uint8]) -> None:
    """Works on `LANES` descriptors at a time."""
    n_descriptors, n_cells, _ = means.shape
    cells, energy, shares = zeros((n_cells, CHANNELS)), zeros((n_cells,)), zeros((n_cells,))
    zero = repeat(np.float32(0))
    for first in range(0, n_descriptors, LANES):
        all_energy = all_luma = all_inside = zero
        for cell in range(n_cells):
            for lane in range(LANES):
                cells[cell, lane] = load(means, (first + lane, cell, 0))
            transpose(cells, (cell, 0))
            squares = zero
            for direction in range(edges.DIRECTIONS):
                squares += cells[cell, direction] * cells[cell, direction]
            energy[cell] = np.sqrt(squares)
            all_energy += energy[cell]
            all_luma += cells[cell, edges.LUMA]
            all_inside += cells[cell, edges.INSIDE]
        contrast, usual_luma = all_energy / n_cells + 5, all_luma / all_inside

        for direction in range(edges.DIRECTIONS):
            all_shares = zero
            for cell in range(n_cells):
                shares[cell] = cells[cell, direction] / (energy[cell] + 0.3 * contrast)
                all_shares += shares[cell]
            for cell in range(n_cells):
                edge = (
                    shares[cell] > 0.32,
                    shares[cell] > 1.3 * all_shares / n_cells + 0.02,
                    cells[cell, direction] > 0.4 * contrast,
                )
                for test in range(len(edge)):
                    store(found, (cell, test * edges.DIRECTIONS + direction, first), edge[test])

        for cell in range(n_cells):
            rest = _texture(cells[cell], energy[cell], contrast) + _tints(cells[cell], usual_luma)
            for test in range(len(rest)):
                store(found, (cell, COUNT - len(rest) + test, first), rest[test])


@njit(inline="always")
def _texture(cell: Any, energy: Any, contrast: Any) -> tuple[Any, ...]:
    total, valley, ridge = 0.1 * contrast, cell[edges.VALLEY], cell[edges.RIDGE]
    for direction in range(edges.DIRECTIONS):
        total += cell[direction]
    return (
        energy > 0.25 * contrast,
        energy > 0.7 * contrast,
        energy > 1.3 * contrast,
        valley > 1.15 * ridge + 0.01 * contrast,
        ridge > 1.15 * valley + 0.01 * contrast,
        valley + ridge > 0.5 * total,
        cell[edges.STEP] > 0.55 * total,
        cell[edges.STEP] > 0.7 * total,
        cell[edges.STRAIGHT] > 0.42 * total,
        cell[edges.STRAIGHT] > 0.52 * total,
    )


@njit(inline="always")
def _tints(cell: Any, usual_luma: Any) -> tuple[Any, ...]:
    seen, inside = cell[edges.INSIDE] > 0.3, cell[edges.INSIDE] + 1e-3
    luma, red, blue = cell[edges.LUMA] / inside, cell[edges.RED] / inside, cell[edges.BLUE] / inside
    return (
        seen & (luma > usual_luma + 15),
        seen & (luma < usual_luma - 15),
        seen & (red > 137),
        seen & (blue > 134),
        seen & (blue < 116),
    )
