"""Run a model over posting lists. ``sql/functions/scan.sql`` gives the same integers."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting.adder import LINE, add_line
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Model

Sums = NDArray[np.signedinteger[Any]]
Matches = tuple[Sums, NDArray[np.int16]]


def context_sums(segment: Segment, model: Model) -> Sums:
    """The summed weights of the stumps that fire, as (n_contexts, n_descriptors, n_slots).

    The slots are the images, filled up to a multiple of eight with some that mean nothing.
    """
    (sums,) = _in_batches(segment, model, len(model.weights))
    return sums


def responses(segment: Segment, model: Model) -> Sums:
    """Each context's best sum, before its floor, as (n_contexts, n_scales, n_images)."""
    scales = np.cumsum((0, *segment.points))
    best = [best_per_scale(sums, scales) for (sums,) in _in_batches(segment, model, 1)]
    return np.stack(best)[..., : len(segment)]


def votes(segment: Segment, model: Model) -> NDArray[np.int32]:
    """The (n_images,) integer likelihoods (Amores, Sebe and Radeva, equations 2, 4 and 5)."""
    return votes_from(responses(segment, model), model)


def votes_from(responses: Sums, model: Model) -> NDArray[np.int32]:
    """`votes`, for those who have the `responses` already."""
    best: NDArray[np.int32] = totals(responses, model).max(axis=(0, 1))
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


def matches(segment: Segment, model: Model) -> Matches:
    """`responses`, and the first descriptor that gives each."""
    sums = (own for (own,) in _in_batches(segment, model, 1))
    best, where = match_per_scale(sums, np.cumsum((0, *segment.points)))
    return best[..., : len(segment)], where[..., : len(segment)]


def best_per_scale(sums: Sums, scales: NDArray[np.intp]) -> Sums:
    """One context's `responses`, from its sums and the bounds of each scale's descriptors."""
    best = sums[scales[:-1]]
    _raise_to_best(sums, scales, best)
    return best


def match_per_scale(sums: Iterable[Sums], scales: NDArray[np.intp]) -> Matches:
    """`matches` of every slot, from each context's sums."""
    best, where = [], []
    for own in sums:
        best.append(best_per_scale(own, scales))
        where.append(np.empty(best[-1].shape, np.int16))
        _find_first(own, scales, best[-1], where[-1])
    return np.stack(best), np.stack(where)


def _in_batches(segment: Segment, model: Model, size: int) -> Iterator[Sums]:
    """The `context_sums` of ``size`` contexts at a time, in a buffer that the next overwrite."""
    n_lists, n_descriptors, n_bytes = segment.hits.shape
    lists = np.ascontiguousarray(segment.hits).reshape(n_lists, -1)
    if lists.shape[1] < LINE:
        lists = np.pad(lists, [(0, 0), (0, LINE)])
    rows = _rows_of(model.stumps, segment.stumps)
    reach = np.abs(model.weights, dtype=np.int32).sum(axis=1).max()
    sums: Sums = np.empty((size, 8 * lists.shape[1]), np.int8 if reach < 128 else np.int16)
    for batch in model.weights.reshape(-1, size, len(rows)):
        for weights, own in zip(batch, sums, strict=True):
            used = np.flatnonzero(weights)
            _add_lists(lists, rows[used], weights[used].astype(sums.dtype), own)
        unpadded = np.ascontiguousarray(sums[:, : n_descriptors * 8 * n_bytes])
        yield unpadded.reshape(size, n_descriptors, -1)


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
def _raise_to_best(sums: Sums, scales: NDArray[np.intp], best: Sums) -> None:
    for scale in range(len(best)):
        top = best[scale]
        for descriptor in range(scales[scale] + 1, scales[scale + 1]):
            row = sums[descriptor]
            for image in range(len(row)):
                top[image] = max(top[image], row[image])


@njit(cache=True, nogil=True)
def _find_first(sums: Sums, scales: NDArray[np.intp], best: Sums, where: NDArray[np.int16]) -> None:
    for scale in range(len(best)):
        top, first = best[scale], where[scale]
        for descriptor in range(scales[scale + 1] - 1, scales[scale] - 1, -1):
            row = sums[descriptor]
            for image in range(len(row)):
                first[image] = np.int16(descriptor) if row[image] == top[image] else first[image]
