"""Store and fetch segments of posting lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcsearch.db.transaction import Transaction
from gcsearch.errors import ServerError
from gcsearch.records.descriptors import Segment

SEGMENT_IMAGES = 1024

_LENGTH_BYTES = 4  # On the wire a varbit is its length in bits, then the bits.


class SegmentGoneError(Exception):
    """Another transaction merged the segment away. Its images are in a newer one."""


class SegmentDamagedError(ServerError):
    """A segment lacks a list, or one of its parts has the wrong length."""


@dataclass(frozen=True)
class StoredSegment:
    """A segment, and the image revision in each of its slots."""

    id: int
    revisions: Sequence[int]
    postings: Segment


def write(
    tx: Transaction, collection: int, revisions: Sequence[int], segment: Segment
) -> StoredSegment:
    """Insert a segment that holds every list."""
    segment_id = tx.value(
        "segments.insert",
        collection=collection,
        points=list(segment.points),
        revisions=list(revisions),
        sizes=segment.sizes.astype(">i4").tobytes(),
        positions=segment.positions.tobytes(),
    )
    length = (8 * segment.hits[0].size).to_bytes(_LENGTH_BYTES)
    lists = zip(segment.stumps.tolist(), segment.hits, strict=True)
    tx.copy(
        "segments.copy_postings",
        ["int8", "int2", "int2", "bytea"],
        ((segment_id, dim, value, length + hits.tobytes()) for (dim, value), hits in lists),
    )
    return StoredSegment(segment_id, revisions, segment)


def read(
    tx: Transaction, segment_id: int, stumps: NDArray[np.int16], *, positions: bool = True
) -> StoredSegment:
    """Fetch the lists of the (n_lists, 2) ``stumps``, and no others.

    Without ``positions``, each of those has no coordinates.
    """
    header = tx.row("segments.header", segment=segment_id, positions=positions)
    if header is None:
        raise SegmentGoneError
    n_images, n_descriptors = len(header.revisions), sum(header.points)
    hits = np.empty((len(stumps), n_descriptors, -(-n_images // 8)), np.uint8)
    coordinates = len(header.positions) / (n_images * n_descriptors)
    sound = coordinates in ((2, 4) if positions else (0,)) and len(header.sizes) == 8 * n_images
    if not (sound and _fill(hits, tx, segment_id, stumps)):
        if tx.row("segments.header", segment=segment_id, positions=False) is None:
            raise SegmentGoneError
        raise SegmentDamagedError(
            f"Segment {segment_id} is damaged: run `gcsearch check --repair`."
        )
    placed = np.frombuffer(bytearray(header.positions), np.uint8)
    postings = Segment(
        stumps,
        hits,
        tuple(header.points),
        placed.reshape(n_images, n_descriptors, int(coordinates)),
        np.frombuffer(header.sizes, ">i4").astype(np.int32).reshape(n_images, 2),
    )
    return StoredSegment(segment_id, header.revisions, postings)


def _fill(
    hits: NDArray[np.uint8], tx: Transaction, segment_id: int, stumps: NDArray[np.int16]
) -> bool:
    """Whether every list was there, at its full length."""
    target, size, filled = hits.reshape(-1).data, hits[0].size, 0
    # As text, since psycopg would take longer over these lists than a small segment's bits do.
    dims, values = ("{" + ",".join(map(str, column)) + "}" for column in stumps.T.tolist())
    for bits in tx.values("segments.lists", segment=segment_id, dims=dims, values=values):
        if len(bits) == _LENGTH_BYTES + size:
            target[filled : filled + size] = bits[_LENGTH_BYTES:]
            filled += size
    return filled == hits.size
