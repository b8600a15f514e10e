"""Run a model over posting lists. ``sql/functions/scan.sql`` gives the same integers."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from gcsearch.boosting.adder import LINE, add_lists
from gcsearch.parallel import CORES, share_out
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Model

Sums = NDArray[np.signedinteger[Any]]
Matches = tuple[Sums, NDArray[np.int16]]

_RUN = 12  # Contexts that a thread does before it needs the GIL again.


class _Terms(NamedTuple):
    """A model's stumps, resolved against a segment.

    Attributes
    ----------
    lists : (n_lists, n_bytes)
        Padded to at least a `LINE`.
    rows : (n_stumps,)
        Where each stump is among them.
    weights : (n_contexts, n_stumps)
        In a type that holds any context's sum.
    shape
        The descriptors and slots of a list.
    """

    lists: NDArray[np.uint8]
    rows: NDArray[np.intp]
    weights: Sums
    shape: tuple[int, int]


def context_sums(segment: Segment, model: Model) -> Sums:
    """The summed weights of the stumps that fire, as (n_contexts, n_descriptors, n_slots).

    The slots are the images, filled up to a multiple of eight with some that mean nothing.
    """
    terms = _terms(segment, model)
    sums = np.empty((len(terms.weights), 8 * terms.lists.shape[1]), terms.weights.dtype)
    for context, own in enumerate(sums):
        _sums_of(terms, context, own)
    return np.ascontiguousarray(sums[:, : math.prod(terms.shape)]).reshape(-1, *terms.shape)


def responses(segment: Segment, model: Model, threads: int = 1) -> Sums:
    """Each context's best sum, before its floor, as (n_contexts, n_scales, n_images)."""
    terms, scales = _terms(segment, model), np.cumsum((0, *segment.points))
    best = np.empty((len(terms.weights), len(segment.points), terms.shape[1]), terms.weights.dtype)

    def respond(firsts: Iterable[int]) -> None:
        for first in firsts:
            _respond(terms, first, scales, best[first : first + _RUN])

    share_out(respond, range(0, len(best), _RUN), threads)
    return best[..., : len(segment)]


def votes(segment: Segment, model: Model) -> NDArray[np.int32]:
    """The (n_images,) integer likelihoods (Amores, Sebe and Radeva, equations 2, 4 and 5)."""
    return votes_from(responses(segment, model, CORES), model)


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
    terms = _terms(segment, model)
    buffer = np.empty(8 * terms.lists.shape[1], terms.weights.dtype)
    sums = (_sums_of(terms, context, buffer) for context in range(len(terms.weights)))
    best, where = match_per_scale(sums, np.cumsum((0, *segment.points)))
    return best[..., : len(segment)], where[..., : len(segment)]


def best_per_scale(sums: Sums, scales: NDArray[np.intp]) -> Sums:
    """One context's `responses`, from its sums and the bounds of each scale's descriptors."""
    best = np.empty((len(scales) - 1, sums.shape[1]), sums.dtype)
    _find_best(sums, scales, best)
    return best


def match_per_scale(sums: Iterable[Sums], scales: NDArray[np.intp]) -> Matches:
    """`matches` of every slot, from each context's sums."""
    best, where = [], []
    for own in sums:
        best.append(best_per_scale(own, scales))
        where.append(np.empty(best[-1].shape, np.int16))
        _find_first(own, scales, best[-1], where[-1])
    return np.stack(best), np.stack(where)


def _terms(segment: Segment, model: Model) -> _Terms:
    n_lists, n_descriptors, n_bytes = segment.hits.shape
    lists = np.ascontiguousarray(segment.hits).reshape(n_lists, -1)
    if lists.shape[1] < LINE:
        lists = np.pad(lists, [(0, 0), (0, LINE)])
    reach = np.abs(model.weights, dtype=np.int32).sum(axis=1).max()
    weights: Sums = model.weights.astype(np.int8 if reach < 128 else np.int16, order="C")
    rows = _rows_of(model.stumps, segment.stumps)
    return _Terms(lists, rows, weights, (n_descriptors, 8 * n_bytes))


def _rows_of(wanted: NDArray[np.int16], held: NDArray[np.int16]) -> NDArray[np.intp]:
    wanted_codes, held_codes = (stumps @ np.array([256, 1]) for stumps in (wanted, held))
    if not np.isin(wanted_codes, held_codes).all():
        raise ValueError("The segment lacks lists that the model names.")
    return np.asarray(np.searchsorted(held_codes, wanted_codes))


@njit(cache=True, nogil=True)
def _sums_of(terms: _Terms, context: int, buffer: Sums) -> Sums:
    """One context's (n_descriptors, n_slots) sums, in a ``buffer`` with a place for each bit."""
    add_lists(terms.lists, terms.rows, terms.weights[context], buffer)
    return buffer[: terms.shape[0] * terms.shape[1]].reshape(terms.shape)


@njit(cache=True, nogil=True)
def _respond(terms: _Terms, first: int, scales: NDArray[np.intp], best: Sums) -> None:
    buffer = np.empty(8 * terms.lists.shape[1], best.dtype)
    for at in range(len(best)):
        _find_best(_sums_of(terms, first + at, buffer), scales, best[at])


@njit(cache=True, nogil=True)
def _find_best(sums: Sums, scales: NDArray[np.intp], best: Sums) -> None:
    for scale in range(len(best)):
        top = best[scale]
        top[:] = np.iinfo(top.dtype).min
        for descriptor in range(scales[scale], scales[scale + 1]):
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
