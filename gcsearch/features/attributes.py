"""The yes-or-no questions that a descriptor answers about each of its cells."""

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
    n_descriptors, n_cells, _ = means.shape
    cells = zeros((n_cells, CHANNELS, LANES))
    energies, scales = zeros((n_cells, LANES)), zeros((n_cells, LANES))
    zero = repeat(np.float32(0))
    for first in range(0, n_descriptors, LANES):
        all_energy = all_luma = all_inside = zero
        for cell in range(n_cells):
            for lane in range(LANES):
                store(cells, (cell, lane, 0), load(means, (first + lane, cell, 0)))
            transpose(cells, (cell, 0, 0))
            squares = zero
            for direction in range(edges.DIRECTIONS):
                strength = load(cells, (cell, direction, 0))
                squares += strength * strength
            store(energies, (cell, 0), np.sqrt(squares))
            all_energy += np.sqrt(squares)
            all_luma += load(cells, (cell, edges.LUMA, 0))
            all_inside += load(cells, (cell, edges.INSIDE, 0))
        contrast, usual_luma = all_energy / n_cells + 5, all_luma / all_inside
        for cell in range(n_cells):
            store(scales, (cell, 0), 1 / (load(energies, (cell, 0)) + 0.3 * contrast))

        for direction in range(edges.DIRECTIONS):
            shares = zero
            for cell in range(n_cells):
                shares += load(cells, (cell, direction, 0)) * load(scales, (cell, 0))
            distinctive = 1.3 * shares / n_cells + 0.02
            for cell in range(n_cells):
                strength = load(cells, (cell, direction, 0))
                share = strength * load(scales, (cell, 0))
                for test, answer in enumerate(
                    (share > 0.32, share > distinctive, strength > 0.4 * contrast)
                ):
                    store(found, (cell, test * edges.DIRECTIONS + direction, first), answer)

        for cell in range(n_cells):
            energy, total = load(energies, (cell, 0)), 0.1 * contrast
            for direction in range(edges.DIRECTIONS):
                total += load(cells, (cell, direction, 0))
            valley, ridge = (
                load(cells, (cell, edges.VALLEY, 0)),
                load(cells, (cell, edges.RIDGE, 0)),
            )
            step, straight = (
                load(cells, (cell, edges.STEP, 0)),
                load(cells, (cell, edges.STRAIGHT, 0)),
            )
            inside = load(cells, (cell, edges.INSIDE, 0))
            seen, scale = inside > 0.3, 1 / (inside + 1e-3)
            luma = scale * load(cells, (cell, edges.LUMA, 0))
            red = scale * load(cells, (cell, edges.RED, 0))
            blue = scale * load(cells, (cell, edges.BLUE, 0))
            rest = (
                energy > 0.25 * contrast,
                energy > 0.7 * contrast,
                energy > 1.3 * contrast,
                valley > 1.15 * ridge + 0.01 * contrast,
                ridge > 1.15 * valley + 0.01 * contrast,
                valley + ridge > 0.5 * total,
                step > 0.55 * total,
                step > 0.7 * total,
                straight > 0.42 * total,
                straight > 0.52 * total,
                seen & (luma > usual_luma + 15),
                seen & (luma < usual_luma - 15),
                seen & (red > 137),
                seen & (blue > 134),
                seen & (blue < 116),
            )
            for test in range(len(rest)):
                store(found, (cell, COUNT - len(rest) + test, first), rest[test])
