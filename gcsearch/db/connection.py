"""Where transactions come from."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Protocol

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from gcsearch.db.transaction import Transaction, plain_errors
from gcsearch.errors import ServerError


class Connector(Protocol):
    def transaction(self) -> AbstractContextManager[Transaction]:
        """All or nothing. Do not nest it: the inner one may run on another connection."""

    def close(self) -> None: ...


class OwnConnections:
    """Connections to a URL: one for each thread that needs one at the same moment."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._idle = [self._open()]

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._open()
        try:
            with plain_errors(), connection.transaction():
                yield Transaction(connection)
        finally:
            if connection.info.transaction_status == TransactionStatus.IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self) -> psycopg.Connection[Any]:
        try:
            options: dict[str, Any] = {"connect_timeout": 10, **conninfo_to_dict(self._url)}
        except psycopg.ProgrammingError:
            # libpq's own message quotes the URL, password and all.
            raise ServerError(
                "The database URL is malformed: write it as postgresql://user:password@host/name."
            ) from None
        options["client_encoding"] = "utf8"
        try:
            return psycopg.connect(**options, autocommit=True)
        except psycopg.OperationalError as error:
            raise ServerError(
                f"Cannot connect to PostgreSQL ({str(error).splitlines()[0]}): "
                "check the URL, and that the server is running."
            ) from None


class CallersConnection:
    """A connection whose transaction is the caller's to commit."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        connection = self._connection
        with plain_errors():
            if not connection.autocommit:
                # Begins the caller's transaction, so that ours is only a savepoint in it.
                connection.execute("SELECT", prepare=False)
            with connection.transaction():
                yield Transaction(connection)

    def close(self) -> None:
        """Leave it open: it is not ours."""
