"""Transactions from SQLAlchemy's engines, connections and sessions."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, scoped_session

from gcsearch.db.connection import CallersConnection, Connector, PooledConnections
from gcsearch.db.transaction import Transaction
from gcsearch.errors import InputError, ServerError

Joinable = Connection | Session | scoped_session[Any]


def connector_for(target: object) -> Connector | None:
    """None if the target is nothing of SQLAlchemy's that gcsearch can use."""
    if isinstance(target, Engine):
        _check_driver(target)
        return PooledConnections(partial(_borrow, target))
    if isinstance(target, Connection | Session | scoped_session):
        _check_driver(target if isinstance(target, Connection) else target.get_bind())
        return CallersSession(target)
    return None


class CallersSession(Connector):
    """Joins whatever transaction a connection or session has at the time of each call."""

    def __init__(self, target: Joinable) -> None:
        self._target = target
        # Threads take turns, unless each has a session of its own.
        self._turn = nullcontext() if isinstance(target, scoped_session) else threading.RLock()

    @property
    def commits(self) -> bool:
        return False

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        target = self._current()
        with self._turn:
            connection = target.connection() if isinstance(target, Session) else target
            if not connection.in_transaction():
                connection.begin()  # Or else the caller's commit() would do nothing.
            with CallersConnection(_driver_of(connection)).transaction() as tx:
                yield tx

    def glance(self) -> AbstractContextManager[Transaction]:
        target = self._current()
        if target.in_transaction():
            return self.transaction()
        bind = target.get_bind() if isinstance(target, Session) else target
        if isinstance(bind, Engine):
            return PooledConnections(partial(_borrow, bind)).transaction()
        return CallersConnection(_driver_of(bind)).glance()

    def close(self) -> None:
        """The session is not ours."""

    def _current(self) -> Connection | Session:
        return self._target() if isinstance(self._target, scoped_session) else self._target


@contextmanager
def _borrow(engine: Engine) -> Iterator[psycopg.Connection[Any]]:
    try:
        connection = engine.connect()
    except DBAPIError as error:
        raise ServerError(f"The engine cannot connect to PostgreSQL: {error.orig}") from error
    with connection:
        driver = _driver_of(connection)
        try:
            yield driver
        finally:
            if driver.closed:
                connection.invalidate()


def _driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver


def _check_driver(bind: Engine | Connection) -> None:
    dialect = bind.dialect
    if dialect.driver != "psycopg" or dialect.is_async:
        raise InputError(
            f"This engine uses {dialect.name}+{dialect.driver}, and gcsearch needs the binary COPY "
            "of psycopg 3: create it with postgresql+psycopg://, or give gcsearch the URL instead."
        )
