"""Connect to the database that holds the collections."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import psycopg

from gcsearch.api.collection import Collection
from gcsearch.db import migrations
from gcsearch.db.connection import CallersConnection, Connector, OwnConnections
from gcsearch.db.embedded import EmbeddedServer, default_home
from gcsearch.errors import SchemaError
from gcsearch.records.names import AnyPath, absolute, several
from gcsearch.records.results import Findings, Progress, no_progress
from gcsearch.workflows.collections import DEFAULT_FEATURES

Target = str | psycopg.Connection[Any] | None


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

    def find(
        self,
        folder: AnyPath,
        like: AnyPath | Sequence[AnyPath],
        *,
        features: str = DEFAULT_FEATURES,
        progress: Progress = no_progress,
    ) -> Findings:
        """Rank all images under ``folder`` by the object that the files or folders ``like`` show.

        The index is kept for later calls, apart from your own collections.
        """
        from gcsearch.workflows.finding import find

        paths = [absolute(example) for example in several(like)]
        return find(self._connector, absolute(folder), paths, features, progress)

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


def connect(target: Target = None) -> Database:
    """Connect to a URL, or join the transaction of a psycopg connection.

    With no argument this is ``GCSEARCH_DB`` or else the embedded server, which is installed,
    started and migrated as needed. Any other server needs `migrate` first.
    """
    connector, embedded = _connector_for(target)
    try:
        with connector.transaction() as tx:
            version = migrations.version(tx)
            if version < migrations.LATEST and embedded:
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


def migrate(target: Target = None) -> int:
    """Install or update gcsearch's schema, and count the migrations applied."""
    connector, _ = _connector_for(target)
    try:
        with connector.transaction() as tx:
            return migrations.migrate(tx)
    finally:
        connector.close()


def embedded_server() -> EmbeddedServer:
    """The private server under ``GCSEARCH_HOME``, which need not exist yet."""
    return EmbeddedServer(default_home())


def _connector_for(target: Target) -> tuple[Connector, bool]:
    """The connector, and whether it leads to the embedded server."""
    if isinstance(target, psycopg.Connection):
        return CallersConnection(target), False
    if url := target or os.environ.get("GCSEARCH_DB"):
        return OwnConnections(url), False
    return OwnConnections(embedded_server().start()), True
