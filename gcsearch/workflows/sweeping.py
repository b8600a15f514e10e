"""Fetch a model's lists segment by segment, with every core kept busy."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from threading import BoundedSemaphore
from typing import Any, TypeVar

from gcsearch.db import segments
from gcsearch.db.connection import Connector
from gcsearch.db.segments import SegmentGoneError, StoredSegment
from gcsearch.db.transaction import Transaction
from gcsearch.errors import ServerError
from gcsearch.parallel import CORES, map_ahead, one_core, share_out
from gcsearch.records.descriptors import Segment
from gcsearch.records.learning import Model
from gcsearch.workflows.collections import Store, open_store

Result = TypeVar("Result")

_THREADS = CORES + 1  # One more than the cores, as each waits for the server at times.
_CONNECTIONS = min(_THREADS, 4)


def over_segments(
    store: Store,
    model: Model,
    keys: Collection[str] | None,
    apply: Callable[[Segment, Model], Result],
    *,
    brief: bool = False,
) -> Iterator[tuple[Any, Result]]:
    """Yield each segment's wanted members with its result. After a merge, some come twice.

    To be ``brief`` is to leave out the members' paths and the descriptors' positions.
    """
    wanted = None if keys is None else list(keys)
    done: set[int] = set()
    while True:
        with store.connector.transaction() as tx:
            rows = tx.rows("segments.members", collection=store.id, keys=wanted, paths=not brief)
        left = {members.segment: members for members in rows if members.segment not in done}
        few = wanted is None and len(left) < _THREADS
        job = partial(_apply_to, store.connector, model, apply, not brief, few)
        with closing(store.connector.executor.run(job, left, share=1)) as results:
            for segment_id, result in results:
                done.add(segment_id)
                yield left[segment_id], result
        if done >= left.keys():
            return
        open_store(store.connector, store.name)  # Or a dropped one would pass for a smaller one.


class _Readers:
    """Connections that threads take turns on. Each that the server refuses leaves one fewer."""

    def __init__(self, connector: Connector) -> None:
        self.most = _CONNECTIONS if connector.serves_threads else 1
        self._connector, self._turns = connector, BoundedSemaphore(self.most)
        self._refusals = count(1)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._turns, ExitStack() as stack:
            yield self._begin(stack)

    def _begin(self, stack: ExitStack) -> Transaction:
        while True:
            try:
                return stack.enter_context(self._connector.transaction())
            except ServerError:
                if next(self._refusals) >= self.most:
                    raise
            self._turns.acquire()  # The refused turn is never given back.


def _apply_to(
    connector: Connector,
    model: Model,
    apply: Callable[[Segment, Model], Result],
    positions: bool,
    few: bool,
    segment_ids: Iterable[int],
) -> Iterator[tuple[int, Result]]:
    """Leaves out the segments that were merged away. A ``few`` are each shared among threads."""
    readers = _Readers(connector)

    def fill(stored: StoredSegment, batches: Iterator[range]) -> None:
        with readers.transaction() as tx:
            segments.fill(tx, stored, batches)

    def read(segment_id: int) -> StoredSegment | None:
        with suppress(SegmentGoneError):
            with readers.transaction() as tx:
                stored = segments.read_header(tx, segment_id, model.stumps, positions=positions)
            share_out(partial(fill, stored), segments.batches(stored), readers.most if few else 1)
            return stored
        return None

    def applied(stored: StoredSegment | None) -> tuple[int, Result] | None:
        with nullcontext() if few else one_core():
            return (stored.roster.segment, apply(stored.postings, model)) if stored else None

    if connector.serves_threads:
        results = map_ahead(lambda one: applied(read(one)), segment_ids, threads=_THREADS)
    else:
        results = map_ahead(applied, map(read, segment_ids))
    return filter(None, results)
