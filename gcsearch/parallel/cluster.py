"""Run jobs on the workers of a Dask cluster."""

import logging
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from gcsearch.errors import InputError, ServerError
from gcsearch.parallel.executor import Executor, Item, Result
from gcsearch.parallel.threads import one_core

try:
    import cloudpickle
    import dask
    from distributed import Client, Future, KilledWorker
    from distributed.client import ClosedClientError
except ImportError as error:
    raise InputError("A scheduler needs an extra: pip install '.[dask]' in a clone.") from error

_CONNECT_SECONDS = 10
_SHARE_BYTES = 128 * 2**20  # A share of images that travel with it ends early, at this size.
_ENDED = "closing", "closed"  # As a client is once it has given up on its scheduler.
_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"

log = logging.getLogger("gcsearch")


class Cluster(Executor):
    """A scheduler's address, which is first dialled when there is work, or the caller's client."""

    def __init__(self, scheduler: "str | Client") -> None:
        if not isinstance(scheduler, str | Client):
            raise InputError(f"A scheduler is an address or a Dask client, not {scheduler!r}.")
        self._scheduler = scheduler
        self._opened: Client | None = None
        self._opening = threading.Lock()

    def run(
        self, job: Callable[[Iterable[Item]], Iterable[Result]], items: Iterable[Item], share: int
    ) -> Generator[Result, None, None]:
        client = self._client()
        running: deque[Future[list[Result]]] = deque()
        with _plain_errors():
            _check_workers(client)
            # A task's result, which Dask would make again, rather than scattered data, which
            # is lost with its worker.
            sent = _submit(client, bytes, cloudpickle.dumps(job))
        try:
            for pickled in _shares(items, share):
                with _plain_errors():
                    running.append(_submit(client, _run_share, sent, pickled))
                    room = 2 * max(1, sum(client.nthreads().values()))
                while running and (len(running) >= room or running[0].done()):
                    yield from _result(running.popleft())
            while running:
                yield from _result(running.popleft())
        finally:
            for future in (sent, *running):
                future.release()

    def check_reach(self, path: str) -> None:
        with _plain_errors():
            found = self._client().run(os.path.exists, path)
        for worker in (worker for worker, exists in found.items() if not exists):
            raise InputError(
                f"The Dask worker {worker} has no file {path!r}. Workers read the images "
                "themselves: mount the folder at the same path on each."
            )

    def close(self) -> None:
        if self._opened:
            self._opened.close()
            self._opened = None

    def _client(self) -> Client:
        if isinstance(self._scheduler, Client):
            if self._scheduler.status in _ENDED:
                raise ServerError("The Dask client is closed: connect with a new one.")
            return self._scheduler
        with self._opening:
            if self._opened is None or self._opened.status in _ENDED:
                self._opened = _dial(self._scheduler)
            return self._opened


def _dial(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ServerError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from error


def _check_workers(client: Client) -> None:
    theirs = client.run(version, "gcsearch", on_error="return")
    for worker in (worker for worker, its in theirs.items() if its != version("gcsearch")):
        raise ServerError(
            f"The Dask worker {worker} lacks gcsearch {version('gcsearch')}: install it there."
        )
    if not theirs:
        log.warning("Waiting for a worker to join the Dask cluster.")


def _submit(client: Client, function: Callable[..., Any], *arguments: object) -> "Future[Any]":
    with dask.config.set({_LARGE_GRAPH: "1TB"}):
        future: Future[Any] = client.submit(function, *arguments, pure=False)
    return future


def _result(future: "Future[list[Result]]") -> list[Result]:
    with _plain_errors():
        error = future.exception()
        if not isinstance(error, OSError):
            return future.result()
    raise error  # The job's own, such as a full disk. The cluster is fine.


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise ServerError(
            "Dask gave up on a task after several workers died running it. They may lack "
            "memory: allow 1 GB for each thread, and run the command again."
        ) from error
    except (CancelledError, ClosedClientError, OSError) as error:
        raise ServerError(
            f"The Dask cluster failed ({error!r}): check that its scheduler is running, and run "
            "the command again."
        ) from error


def _shares(items: Iterable[Item], share: int) -> Iterator[tuple[bytes, ...]]:
    """Items are pickled as they come, so that large ones are not held twice."""
    pickled: list[bytes] = []
    size = 0
    for item in items:
        pickled.append(cloudpickle.dumps(item))
        size += len(pickled[-1])
        if len(pickled) == share or size >= _SHARE_BYTES:
            yield tuple(pickled)
            pickled, size = [], 0
    if pickled:
        yield tuple(pickled)


def _run_share(job: bytes, items: tuple[bytes, ...]) -> list[Any]:
    with one_core():  # The worker has a thread for each.
        return list(pickle.loads(job)([pickle.loads(item) for item in items]))
