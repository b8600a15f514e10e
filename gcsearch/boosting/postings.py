"""Turn descriptors into bitmap posting lists, and regroup those."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from gcsearch.records.descriptors import Constellation, Segment

_CACHED_BYTES = 2**22  # So much is gathered at a time.

# Multiplying sends the low bit of each byte to a place of its own in the top byte.
_LOW_BITS, _TO_TOP_BYTE = np.uint64(0x0101010101010101), np.uint64(0x8040201008040201)
_TOP_BYTE = np.uint64(56)


class Squeezed(NamedTuple):
    """A `Constellation` with (n_lists, ceil(n_descriptors / 8)) bits in place of its levels."""

    bits: NDArray[np.uint8]
    positions: NDArray[np.uint8]
    points: tuple[int, ...]


def every_stump(dims: int, levels: int) -> NDArray[np.int16]:
    """The (dim, value) of all ``dims * levels`` lists, in increasing order."""
    dim, level = np.divmod(np.arange(dims * levels), levels)
    return np.column_stack([dim, level + 1]).astype(np.int16)


def pack(constellations: Sequence[Constellation], sizes: ArrayLike, levels: int) -> Segment:
    """Index one or more images, whose originals have (n_images, 2) ``sizes``."""
    return gather([squeeze(one, levels) for one in constellations], sizes, levels)


def squeeze(constellation: Constellation, levels: int) -> Squeezed:
    """The half of `pack` that needs no other image, and frees most of the memory."""
    by_dim = np.ascontiguousarray(constellation.levels.T)
    bits = np.packbits(by_dim[:, None] > np.arange(levels, dtype=np.uint8)[:, None], axis=2)
    bits = bits.reshape(len(by_dim) * levels, -1)
    return Squeezed(bits, constellation.positions, constellation.points)


def gather(images: Sequence[Squeezed], sizes: ArrayLike, levels: int) -> Segment:
    """The other half of `pack`. A blank image takes a slot with no bit set."""
    points = _common_points([image.points for image in images])
    images = [_padded(image, points) for image in images]
    bits = [image.bits for image in images] + [np.zeros_like(images[0].bits)] * (-len(images) % 8)
    n_lists, n_octets = bits[0].shape
    hits = np.empty((n_lists, sum(points), len(bits) // 8), np.uint8)
    step = max(1, _CACHED_BYTES // hits[0].size)
    for lists in (slice(first, first + step) for first in range(0, n_lists, step)):
        by_image = np.concatenate([own[lists] for own in bits]).reshape(len(bits), -1)
        squares = cv2.transpose(by_image).view("<u8").reshape(-1, n_octets, len(bits) // 8)
        _transpose_squares(squares, hits[lists])
    return Segment(
        every_stump(n_lists // levels, levels),
        hits,
        points,
        np.array([image.positions for image in images]),
        np.array(sizes, np.int32).reshape(len(images), 2),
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


def _padded(image: Squeezed, points: tuple[int, ...]) -> Squeezed:
    if image.points == points:
        return image
    if not any(image.points):
        bits = np.zeros((len(image.bits), -(-sum(points) // 8)), np.uint8)
        return Squeezed(bits, np.zeros((sum(points), image.positions.shape[1]), np.uint8), points)
    rows = _padded_rows(image.points, points)
    bits = np.packbits(np.unpackbits(image.bits, axis=1).take(rows, axis=1), axis=1)
    return Squeezed(bits, image.positions[rows], points)


@njit(cache=True, nogil=True)
def _transpose_squares(squares: NDArray[np.uint64], hits: NDArray[np.uint8]) -> None:
    """Each square has a byte for each of eight images, and in it a bit for each descriptor."""
    n_lists, n_descriptors, n_bytes = hits.shape
    for stump in range(n_lists):
        for descriptor in range(n_descriptors):
            octet, shift = descriptor // 8, np.uint64(7 - descriptor % 8)
            for at in range(n_bytes):
                column = squares[stump, octet, at] >> shift & _LOW_BITS
                hits[stump, descriptor, at] = column * _TO_TOP_BYTE >> _TOP_BYTE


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
