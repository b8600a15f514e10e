"""Turn descriptors into bitmap posting lists, and regroup those."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from gcsearch.records.descriptors import Constellation, Segment


def every_stump(dims: int, levels: int) -> NDArray[np.int16]:
    """The (dim, value) of all ``dims * levels`` lists, in increasing order."""
    dim, level = np.divmod(np.arange(dims * levels), levels)
    return np.column_stack([dim, level + 1]).astype(np.int16)


def pack(constellations: Sequence[Constellation], sizes: ArrayLike, levels: int) -> Segment:
    """Index one or more images, whose originals have (n_images, 2) ``sizes``.

    A blank image takes a slot with no bit set.
    """
    points = _common_points([constellation.points for constellation in constellations])
    n_images, n_descriptors = len(constellations), sum(points)
    dims = constellations[0].levels.shape[1]
    stacked = np.zeros((n_descriptors, -(-n_images // 8) * 8, dims), np.uint8)
    positions = np.zeros((n_images, n_descriptors, constellations[0].positions.shape[1]), np.uint8)
    for image, constellation in enumerate(constellations):
        if any(constellation.points):
            rows = _padded_rows(constellation.points, points)
            stacked[:, image] = constellation.levels[rows]
            positions[image] = constellation.positions[rows]
    return Segment(
        every_stump(dims, levels),
        _threshold_bits(stacked, levels),
        points,
        positions,
        np.array(sizes, np.int32).reshape(n_images, 2),
    )


def unpack(segment: Segment, image: int) -> Constellation:
    """One image of a segment that holds every list."""
    bits = segment.hits[:, :, image // 8].T >> (7 - image % 8) & 1
    levels = bits.reshape(len(bits), segment.stumps[-1, 0] + 1, -1).sum(axis=2, dtype=np.uint8)
    return Constellation(levels, segment.positions[image], segment.points)


def merge(segments: Sequence[Segment], keep: Sequence[NDArray[np.bool_]] | None = None) -> Segment:
    """Join segments that hold the same lists, leaving out the images that ``keep`` denies."""
    if keep is None:
        keep = [np.ones(len(segment), np.bool_) for segment in segments]
    if len(segments) == 1 and keep[0].all():
        return segments[0]
    points = _common_points([segment.points for segment in segments])
    n_images = sum(int(kept.sum()) for kept in keep)
    hits = np.zeros((len(segments[0].stumps), sum(points), -(-n_images // 8)), np.uint8)
    positions, sizes, filled = [], [], 0
    for segment, kept in zip(segments, keep, strict=True):
        rows = _padded_rows(segment.points, points)
        runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
        if len(runs):
            _copy_runs(segment.hits, rows, runs, hits, filled)
        positions.append(segment.positions[kept][:, rows])
        sizes.append(segment.sizes[kept])
        filled += int(kept.sum())
    return Segment(
        segments[0].stumps, hits, points, np.concatenate(positions), np.concatenate(sizes)
    )


def _common_points(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(max(1, *counts) for counts in zip(*shapes, strict=True))


def _padded_rows(have: tuple[int, ...], want: tuple[int, ...]) -> NDArray[np.intp]:
    """Which descriptor fills each row when every scale is padded by repeating its own."""
    starts = np.cumsum((0, *have[:-1]))
    scales = zip(starts, have, want, strict=True)
    return np.concatenate([start + np.arange(wanted) % count for start, count, wanted in scales])


@njit(cache=True, nogil=True)
def _threshold_bits(stacked: NDArray[np.uint8], levels: int) -> NDArray[np.uint8]:
    """(n_descriptors, 8 * n_bytes, dims) levels to (dims * levels, n_descriptors, n_bytes) bits."""
    n_descriptors, n_slots, dims = stacked.shape
    hits = np.empty((dims * levels, n_descriptors, n_slots // 8), np.uint8)
    packed = np.empty((n_slots // 8, dims), np.uint8)
    for descriptor in range(n_descriptors):
        for level in range(levels):
            packed[:] = 0
            for slot in range(n_slots):
                source, target = stacked[descriptor, slot], packed[slot // 8]
                bit, below = np.uint8(128 >> slot % 8), np.uint8(level)
                for dim in range(dims):
                    target[dim] |= bit if source[dim] > below else np.uint8(0)
            for dim in range(dims):
                for byte in range(n_slots // 8):
                    hits[dim * levels + level, descriptor, byte] = packed[byte, dim]
    return hits


@njit(cache=True, nogil=True)
def _copy_runs(
    source: NDArray[np.uint8],
    rows: NDArray[np.intp],
    runs: NDArray[np.intp],
    target: NDArray[np.uint8],
    first_slot: int,
) -> None:
    """Copy the [start, stop) ``runs`` of slots, one after another, to ``first_slot`` onward."""
    # Each move takes the bits that lie in one byte of the source and in one of the target.
    moves = []
    slot = first_slot
    for start, stop in runs:
        while start < stop:
            count = min(8 - start % 8, 8 - slot % 8, stop - start)
            moves.append((start // 8, start % 8, 0xFF00 >> count & 0xFF, slot // 8, slot % 8))
            start += count
            slot += count
    table = np.array(moves, np.uint32)
    for stump in range(len(source)):
        for row in range(len(rows)):
            old, new = source[stump, rows[row]], target[stump, row]
            for move in range(len(table)):
                bits = old[table[move, 0]] << table[move, 1] & table[move, 2]
                new[table[move, 3]] |= bits >> table[move, 4]
