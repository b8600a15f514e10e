"""Run a model over posting lists. ``sql/functions/scan.sql`` gives the same integers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting.adder import LINE, add_line
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Model

Sums = NDArray[np.signedinteger[Any]]


def context_sums(segment: Segment, model: Model) -> Sums:
    """The summed weights of the stumps that fire, as (n_contexts, n_descriptors, n_images)."""
    return np.stack([sums.copy() for sums in each_context(segment, model)])


def responses(segment: Segment, model: Model) -> Sums:
    """Each context's best sum, before its floor, as (n_contexts, n_scales, n_images)."""
    scales = np.cumsum((0, *segment.points))
    return np.stack([_best_per_scale(sums, scales) for sums in each_context(segment, model)])


def votes(segment: Segment, model: Model) -> NDArray[np.int32]:
    """The (n_images,) integer likelihoods (Amores, Sebe and Radeva, equations 2, 4 and 5)."""
    best: NDArray[np.int32] = totals(responses(segment, model), model).max(axis=(0, 1))
    return best


def totals(responses: Sums, model: Model) -> NDArray[np.int32]:
    """Add up `responses` into (n_views, n_scales, n_images) totals, biases included."""
    floored = np.maximum(responses, model.floors[:, None, None], dtype=np.int32)
    floored *= model.gains[:, None, None]
    return np.stack(
        [
            floored[model.views == view].sum(axis=0, dtype=np.int32) + biases[:, None]
            for view, biases in enumerate(model.biases)
        ]
    )


def matches(segment: Segment, model: Model) -> tuple[Sums, NDArray[np.int16]]:
    """`responses`, and the first descriptor that gives each."""
    scales = np.cumsum((0, *segment.points))
    found = [_match_per_scale(sums, scales) for sums in each_context(segment, model)]
    return np.stack([best for best, _ in found]), np.stack([where for _, where in found])


def each_context(segment: Segment, model: Model) -> Iterator[Sums]:
    """Yield (n_descriptors, n_images) sums per context, in a buffer that the next overwrites."""
    n_lists, n_descriptors, n_bytes = segment.hits.shape
    lists = np.ascontiguousarray(segment.hits).reshape(n_lists, -1)
    if lists.shape[1] < LINE:
        lists = np.pad(lists, [(0, 0), (0, LINE)])
    rows = _rows_of(model.stumps, segment.stumps)
    reach = np.abs(model.weights, dtype=np.int32).sum(axis=1).max()
    sums: Sums = np.empty(8 * lists.shape[1], np.int8 if reach < 128 else np.int16)
    by_descriptor = sums[: n_descriptors * 8 * n_bytes].reshape(n_descriptors, -1)
    for weights in model.weights:
        used = np.flatnonzero(weights)
        _add_lists(lists, rows[used], weights[used].astype(sums.dtype), sums)
        yield by_descriptor[:, : len(segment)]


def _rows_of(wanted: NDArray[np.int16], held: NDArray[np.int16]) -> NDArray[np.intp]:
    wanted_codes, held_codes = (stumps @ np.array([256, 1]) for stumps in (wanted, held))
    if not np.isin(wanted_codes, held_codes).all():
        raise ValueError("The segment lacks lists that the model names.")
    return np.asarray(np.searchsorted(held_codes, wanted_codes))


@njit(cache=True, nogil=True)
def _add_lists(lists: NDArray[np.uint8], rows: NDArray[np.intp], weights: Sums, sums: Sums) -> None:
    """Give each bit position the summed weights of the ``rows`` in which it is set."""
    for start in range(0, lists.shape[1], LINE):
        add_line(lists, rows, weights, sums, min(start, lists.shape[1] - LINE))


@njit(cache=True, nogil=True)
def _best_per_scale(sums: Sums, scales: NDArray[np.intp]) -> Sums:
    best = sums[scales[:-1]]
    for scale in range(len(best)):
        for descriptor in range(scales[scale] + 1, scales[scale + 1]):
            for image in range(sums.shape[1]):
                best[scale, image] = max(best[scale, image], sums[descriptor, image])
    return best


@njit(cache=True, nogil=True)
def _match_per_scale(sums: Sums, scales: NDArray[np.intp]) -> tuple[Sums, NDArray[np.int16]]:
    best = _best_per_scale(sums, scales)
    where = np.empty(best.shape, np.int16)
    for scale in range(len(best)):
        top, first = best[scale], where[scale]
        for descriptor in range(scales[scale + 1] - 1, scales[scale] - 1, -1):
            row = sums[descriptor]
            for image in range(len(row)):
                first[image] = np.int16(descriptor) if row[image] == top[image] else first[image]
    return best, where
