"""Spread work over the cores. The kernels and decoders release the GIL, so threads do."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_alone = ContextVar("alone", default=False)


@contextmanager
def one_core() -> Iterator[None]:
    """Keep `map_ahead` and `share_out` on the calling thread."""
    before = _alone.set(True)
    try:
        yield
    finally:
        _alone.reset(before)


def map_ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 2 * CORES + 1,
    threads: int = CORES,
) -> Generator[Result, None, None]:
    """Results in order, with at most ``ahead`` of them computed before they are asked for."""
    if _alone.get():
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads, "gcsearch")
    try:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def share_out(job: Callable[[Iterator[Item]], object], items: Sequence[Item], threads: int) -> None:
    """Call ``job`` on several threads, this one too, with one iterator that they all take from.

    An error in one ends the iterator for all, and is raised once the others have returned.
    """
    remaining = iter(items)

    def share() -> None:
        try:
            job(remaining)
        finally:
            deque(remaining, maxlen=0)

    helpers = [] if _alone.get() else [aside(share) for _ in range(min(threads, len(items)) - 1)]
    try:
        share()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


def aside(job: Callable[[], Result]) -> Future[Result]:
    """Start a job on another core, while the caller goes on."""
    pool = ThreadPoolExecutor(1, "gcsearch")
    try:
        return pool.submit(job)
    finally:
        pool.shutdown(wait=False)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of ``size`` items, then what remains."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
