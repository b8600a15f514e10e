"""What `connect` takes."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import psycopg

from gcsearch.db.connection import CallersConnection, Connector, OwnConnections, PooledConnections
from gcsearch.db.embedded import EmbeddedServer, default_home
from gcsearch.errors import InputError
from gcsearch.parallel import HERE, Executor

if TYPE_CHECKING:
    from distributed import Client
    from psycopg_pool import ConnectionPool
    from sqlalchemy import Engine

    from gcsearch.db.alchemy import Joinable

Target: TypeAlias = "str | psycopg.Connection[Any] | ConnectionPool[Any] | Engine | Joinable | None"
Scheduler: TypeAlias = "str | Client | None"


def embedded_server() -> EmbeddedServer:
    """The private server under ``GCSEARCH_HOME``, which need not exist yet."""
    return EmbeddedServer(default_home())


def is_embedded(target: Target) -> bool:
    return target is None and not os.environ.get("GCSEARCH_DB")


def connector_for(target: Target, scheduler: Scheduler = None) -> Connector:
    """Opens nothing yet."""
    if is_embedded(target):
        return OwnConnections(embedded_server().start, _executor_for(scheduler))
    if target is None:
        target = os.environ["GCSEARCH_DB"]
    if isinstance(target, str):
        if not target.strip():
            raise InputError("The database URL is empty: give one, or None for the default.")
        return OwnConnections(partial(str, target), _executor_for(scheduler))
    if scheduler is not None:
        raise InputError("A cluster's workers connect by themselves: give the database as a URL.")
    if isinstance(target, psycopg.Connection):
        return CallersConnection(target)
    if connector := _pool_connector(target) or _sqlalchemy_connector(target):
        return connector
    raise InputError(
        f"Cannot connect through a {type(target).__module__}.{type(target).__name__}: give a URL, "
        "a psycopg 3 connection or pool, or a SQLAlchemy engine, connection or session."
    )


def _executor_for(scheduler: Scheduler) -> Executor:
    if scheduler is None:
        return HERE
    from gcsearch.parallel.cluster import Cluster  # Not at the top: Dask is an extra.

    return Cluster(scheduler)


def _pool_connector(target: object) -> Connector | None:
    try:
        from psycopg_pool import ConnectionPool
    except ImportError:  # Whoever has a pool has the package.
        return None
    return PooledConnections(target.connection) if isinstance(target, ConnectionPool) else None


def _sqlalchemy_connector(target: object) -> Connector | None:
    from gcsearch.db import alchemy  # Not at the top: SQLAlchemy is slow to import.

    return alchemy.connector_for(target)
