"""The collection under test, and the conditions that it is timed in."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import make_conninfo

import gcsearch
from gcsearch.db.embedded import EmbeddedServer

Figures = dict[str, float]
"""Seconds and bytes, by what was measured."""
Result = TypeVar("Result")

MODEL = "motorbike"


@dataclass(frozen=True)
class Bench:
    """A database for the images in ``folders``."""

    server: EmbeddedServer
    url: str
    folders: list[Path]
    data: Path

    @property
    def images(self) -> int:
        return self.value("SELECT count(*) FROM gcsearch.images")

    def value(self, statement: str) -> Any:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall()[0][0] if cursor.description else None

    def restart(self) -> None:
        """Empties PostgreSQL's cache, but not the operating system's."""
        self.server.stop()
        self.server.start()

    @contextmanager
    def one_core(self) -> Iterator[None]:
        """Confine the connections and processes that start meanwhile, all to the same core."""
        cores, parents = os.sched_getaffinity(0), (0, self.server.pid)
        for process in parents:
            os.sched_setaffinity(process, [min(cores)])
        try:
            yield
        finally:
            for process in parents:
                os.sched_setaffinity(process, cores)


@contextmanager
def new_database(server: EmbeddedServer, name: str) -> Iterator[str]:
    """The URL of a migrated database, which is dropped afterwards."""
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    url = make_conninfo(server.url, dbname=name)
    gcsearch.migrate(url)
    yield url
    with psycopg.connect(server.url, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} (FORCE)")


def in_new_process(job: Callable[..., Result], *arguments: object) -> Result:
    """It counts the cores anew, and has a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(job, *arguments).result()
