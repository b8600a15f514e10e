"""Store and fetch segments of posting lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gcsearch.db.transaction import Transaction
from gcsearch.errors import ServerError
from gcsearch.records.descriptors import Segment

SEGMENT_IMAGES = 1024

_LENGTH_BYTES = 4  # On the wire a varbit is its length in bits, then the bits.
_FETCHED_BYTES = 2**22  # At a time: libpq holds a copy of them.


class SegmentGoneError(Exception):
    """Another transaction merged the segment away. Its images are in a newer one."""


class SegmentDamagedError(ServerError):
    """A segment lacks a list, or one of its parts has the wrong length."""

    def __str__(self) -> str:
        return f"Segment {self.args[0]} is damaged: run `gcsearch check --repair`."


@dataclass(frozen=True)
class Roster:
    """The image revision in each slot of a segment, as one of its editions has them."""

    segment: int
    edition: int
    revisions: Sequence[int]


@dataclass(frozen=True)
class StoredSegment:
    """A segment's lists, and whose they are."""

    roster: Roster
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
    return StoredSegment(Roster(segment_id, 0, revisions), segment)


def read(tx: Transaction, segment_id: int, stumps: NDArray[np.int16]) -> StoredSegment:
    """Fetch the lists of the (n_lists, 2) ``stumps``, and no others."""
    stored = read_header(tx, segment_id, stumps, positions=True)
    fill(tx, stored, batches(stored))
    return stored


def read_header(
    tx: Transaction, segment_id: int, stumps: NDArray[np.int16], *, positions: bool
) -> StoredSegment:
    """A segment whose lists are yet to `fill`. Without ``positions``, those have no coordinates."""
    header = tx.row("segments.header", segment=segment_id, positions=positions)
    if header is None:
        raise SegmentGoneError
    n_images, n_descriptors = len(header.revisions), sum(header.points)
    coordinates = len(header.positions) / (n_images * n_descriptors)
    if coordinates not in ((2, 4) if positions else (0,)) or len(header.sizes) != 8 * n_images:
        raise SegmentDamagedError(segment_id)
    placed = np.frombuffer(bytearray(header.positions), np.uint8)
    postings = Segment(
        stumps,
        np.empty((len(stumps), n_descriptors, -(-n_images // 8)), np.uint8),
        tuple(header.points),
        placed.reshape(n_images, n_descriptors, int(coordinates)),
        np.frombuffer(header.sizes, ">i4").astype(np.int32).reshape(n_images, 2),
    )
    return StoredSegment(Roster(segment_id, header.edition, header.revisions), postings)


def batches(stored: StoredSegment) -> list[range]:
    """The rows of its lists that are fetched together."""
    hits = stored.postings.hits
    step = 1 + _FETCHED_BYTES // hits[0].size
    return [range(len(hits))[first : first + step] for first in range(0, len(hits), step)]


def fill(tx: Transaction, stored: StoredSegment, wanted: Iterable[range]) -> None:
    """Fetch some of a segment's `batches`. As they never change, any transaction will do."""
    segment, stumps, hits = stored.roster.segment, stored.postings.stumps, stored.postings.hits
    target, size = hits.reshape(-1).data, hits[0].size
    tx.run("segments.await_lists")
    for batch in wanted:
        # As text, since psycopg would take longer over these lists than a small segment's bits do.
        dims, values = ("{" + ",".join(map(str, part)) + "}" for part in stumps[batch].T.tolist())
        lists = tx.blobs("segments.lists", segment=segment, dims=dims, values=values)
        for row, bits in zip(batch, lists, strict=True):
            if len(bits) != _LENGTH_BYTES + size:
                exists = tx.row("segments.header", segment=segment, positions=False)
                raise SegmentDamagedError(segment) if exists else SegmentGoneError
            target[row * size : (row + 1) * size] = memoryview(bits)[_LENGTH_BYTES:]
