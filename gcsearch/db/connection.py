"""Where transactions come from."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from copy import copy
from typing import Any, Protocol

import psycopg
from psycopg.pq import TransactionStatus

from gcsearch.db.transaction import Transaction, plain_errors
from gcsearch.db.urls import open_connection
from gcsearch.parallel import HERE, Executor

Connection = psycopg.Connection[Any]


class Connector(Protocol):
    executor: Executor = HERE
    """Where jobs on this database run. Only connections that can be pickled let them go far."""

    serves_threads: bool = False
    """Whether threads that gcsearch starts may each take a connection."""

    @property
    def commits(self) -> bool:
        """Whether a transaction ends with its block, rather than when the caller says so."""

    def transaction(self) -> AbstractContextManager[Transaction]:
        """All or nothing. Do not nest it: the inner one may run on another connection."""

    def glance(self) -> AbstractContextManager[Transaction]:
        """For a read that must not begin a transaction of the caller's."""
        return self.transaction()

    def during(self, tx: Transaction) -> "Connector":
        """For jobs that read committed rows while ``tx``, from this connector, is open."""
        return _During(tx, self)

    def close(self) -> None:
        """Close what was opened here, and nothing of the caller's."""


class OwnConnections(Connector):
    """Connections to a URL: one for each thread that needs one at the same moment."""

    serves_threads = True

    def __init__(self, get_url: Callable[[], str], executor: Executor = HERE) -> None:
        self._get_url = get_url
        self.executor = executor
        # A forked child must neither use nor close its parent's.
        self._idle_by_process: dict[int, list[Connection]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _OneOffConnections, (self._get_url(),)

    @property
    def commits(self) -> bool:
        return True

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with plain_errors(), ExitStack() as stack:
            yield self._begin(stack)

    def close(self) -> None:
        for connection in self._take_idle():
            connection.close()
        self.executor.close()

    def _begin(self, stack: ExitStack) -> Transaction:
        for connection in self._take_idle():
            # The server may have ended it since, by a restart or a timeout.
            with suppress(psycopg.OperationalError):
                return stack.enter_context(self._using(connection))
        connection = open_connection(self._get_url())
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        return stack.enter_context(self._using(connection))

    @contextmanager
    def _using(self, connection: Connection) -> Iterator[Transaction]:
        try:
            with connection.transaction():
                yield Transaction(connection)
        finally:
            if _is_idle(connection):
                self._idle_by_process.setdefault(os.getpid(), []).append(connection)
            else:
                connection.close()

    def _take_idle(self) -> Iterator[Connection]:
        with suppress(KeyError, IndexError):
            while True:
                yield self._idle_by_process[os.getpid()].pop()


class _OneOffConnections(Connector):
    """What `OwnConnections` becomes on a cluster's worker, which is left with nothing open."""

    def __init__(self, url: str) -> None:
        self._url = url

    @property
    def commits(self) -> bool:
        return True

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with closing(OwnConnections(lambda: self._url)) as own, own.transaction() as tx:
            yield tx

    def close(self) -> None:
        """Nothing is open."""


class _During(Connector):
    """In this process jobs share the transaction, since its pool may have no second connection."""

    def __init__(self, tx: Transaction, origin: Connector) -> None:
        self._tx, self._origin = tx, origin

    def __reduce__(self) -> str | tuple[Any, ...]:
        return copy, (self._origin,)

    @property
    def commits(self) -> bool:
        return False

    def transaction(self) -> AbstractContextManager[Transaction]:
        return nullcontext(self._tx)

    def close(self) -> None:
        """The transaction is not ours."""


class PooledConnections(Connector):
    """Connections that the caller's pool lends, for one transaction each."""

    def __init__(self, borrow: Callable[[], AbstractContextManager[Connection]]) -> None:
        self._borrow = borrow

    @property
    def commits(self) -> bool:
        return True

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with plain_errors(), self._borrow() as connection, connection.transaction():
            tx = Transaction(connection)
            tx.run("schema.read_committed")
            yield tx

    def close(self) -> None:
        """The pool is not ours."""


class CallersConnection(Connector):
    """A connection whose transaction is the caller's to commit. Threads take turns on it."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._turn = threading.RLock()

    @property
    def commits(self) -> bool:
        return self._connection.autocommit and _is_idle(self._connection)

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        with self._turn, plain_errors():
            if _is_idle(self._connection) and not self._connection.autocommit:
                # Begins the caller's transaction, so that ours is only a savepoint in it.
                self._connection.execute("SELECT", prepare=False)
            with self.glance() as tx:
                yield tx

    @contextmanager
    def glance(self) -> Iterator[Transaction]:
        with self._turn, plain_errors():
            if self._connection.info.transaction_status == TransactionStatus.INERROR:
                # psycopg would count a savepoint that it failed to make, and forbid the rollback.
                raise psycopg.errors.InFailedSqlTransaction
            with self._connection.transaction():
                try:
                    yield Transaction(self._connection)
                finally:
                    _abandon_statement(self._connection)

    def close(self) -> None:
        """The connection is not ours."""


def _abandon_statement(connection: Connection) -> None:
    """Ctrl-C can leave a statement half read, which would bar a rollback and all that follows."""
    if connection.info.transaction_status == TransactionStatus.ACTIVE:
        connection.cancel_safe()
        connection.pgconn.exec_(b"")  # libpq first discards what is pending, even of a COPY.


def _is_idle(connection: Connection) -> bool:
    return connection.info.transaction_status == TransactionStatus.IDLE
