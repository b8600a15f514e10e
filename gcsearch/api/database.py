"""Connect to the database that holds the collections."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from gcsearch.api.collection import Collection
from gcsearch.api.targets import Scheduler, Target, connector_for, is_embedded
from gcsearch.db import migrations
from gcsearch.db.connection import Connector
from gcsearch.db.embedded import default_home
from gcsearch.errors import SchemaError
from gcsearch.records.attachments import Loader, WorkReport
from gcsearch.records.names import AnyPath, absolute, several
from gcsearch.records.network import NetworkChoices
from gcsearch.records.results import Findings, Progress, no_progress
from gcsearch.workflows.collections import DEFAULT_FEATURES


class Database:
    """A PostgreSQL database with gcsearch's schema. Get one from `connect`."""

    def __init__(self, connector: Connector) -> None:
        self._connector = connector

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections that gcsearch opened itself."""
        self._connector.close()

    def collection(self, name: str = "default") -> Collection:
        """The collection of that name, which need not exist yet."""
        return Collection(self._connector, name)

    def collections(self) -> list[str]:
        """The names of those that exist."""
        with self._connector.transaction() as tx:
            return tx.column("collections.names")

    def work(
        self,
        collection: str | None = None,
        *,
        loader: Loader | None = None,
        once: bool = False,
        stop: threading.Event | None = None,
    ) -> WorkReport:
        """Index the queued rows of attached tables, and run the trainings queued in SQL.

        Serves all collections unless one is named, until ``stop`` is set or, with ``once``, the
        queue is drained. ``loader`` fetches the images of tables attached without folders.
        """
        from gcsearch.workflows.working import Worker

        return Worker(self._connector, collection, loader, stop or threading.Event(), once).run()

    def find(
        self,
        folder: AnyPath,
        like: AnyPath | Sequence[AnyPath],
        *,
        features: str = DEFAULT_FEATURES,
        weights: AnyPath | None = None,
        resolution: int | None = None,
        progress: Progress = no_progress,
    ) -> Findings:
        """Rank all images under ``folder`` by the object that the files or folders ``like`` show.

        The index is kept for later calls, apart from your own collections. ``weights`` and
        ``resolution`` are as in `Collection.init`.
        """
        from gcsearch.workflows.finding import find

        paths = [absolute(example) for example in several(like)]
        choices = NetworkChoices.of(weights, resolution)
        return find(self._connector, absolute(folder), paths, features, choices, progress)

    def demo(
        self,
        folder: AnyPath | None = None,
        *,
        features: str = DEFAULT_FEATURES,
        progress: Progress = no_progress,
    ) -> Findings:
        """Draw a small catalogue into ``folder``, and `find` the bicycles in it."""
        from gcsearch.workflows.finding import demo

        target = Path(absolute(folder or default_home() / "demo"))
        return demo(self._connector, target, features, progress)


def connect(target: Target = None, *, scheduler: Scheduler = None) -> Database:
    """Connect through a URL, a pool or an engine, or join the caller's transaction.

    With a psycopg connection, or a SQLAlchemy connection or session, every call is a savepoint in
    your transaction, which is yours to commit. With a URL, a psycopg pool or a SQLAlchemy engine,
    gcsearch commits its own work.

    With no argument this is ``GCSEARCH_DB`` or else the embedded server, which is installed,
    started and migrated as needed. Any other server needs `migrate` first.

    With ``scheduler``, a Dask scheduler's address or a ``distributed.Client``, its workers do the
    adding, scanning and matching. They must reach the same files, and ``target`` as a URL.
    """
    connector = connector_for(target, scheduler)
    try:
        with connector.glance() as tx:
            version = migrations.version(tx)
            if version < migrations.LATEST and is_embedded(target):
                migrations.migrate(tx)
            elif version < migrations.LATEST:
                state = "is out of date" if version else "is not installed"
                raise SchemaError(
                    f"gcsearch's schema {state} in this database: run `gcsearch db migrate`."
                )
    except BaseException:
        connector.close()
        raise
    return Database(connector)
