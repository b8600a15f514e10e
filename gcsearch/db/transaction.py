"""Run named queries inside one transaction."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.pq import ExecStatus, Format
from psycopg.rows import namedtuple_row

from gcsearch.db.sql import query
from gcsearch.errors import InputError, NotFoundError, SchemaError, ServerError

_CANNOT_INSTALL = "GC001"  # Raised by sql/prelude.sql.
_RESULTS_LAG = "GC002"  # The notice of gcsearch.say_if_behind.


class Transaction:
    """Named queries on a connection whose row factory and other settings may be anyone's.

    Nothing is prepared, since a pooler may hand the next transaction to another session.
    """

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection = connection

    def run(self, name: str, /, **params: Any) -> int:
        """Run a statement and count the rows it affected."""
        with self._cursor() as cursor:
            return cursor.execute(query(name), params, prepare=False).rowcount

    def rows(self, name: str, /, **params: Any) -> list[Any]:
        """All rows, as named tuples."""
        self.connection.add_notice_handler(_log_lag)
        try:
            with self._cursor() as cursor:
                return cursor.execute(query(name), params, prepare=False, binary=True).fetchall()
        finally:
            self.connection.remove_notice_handler(_log_lag)

    def row(self, name: str, /, **params: Any) -> Any:
        """The first row, or None."""
        return next(iter(self.rows(name, **params)), None)

    def column(self, name: str, /, **params: Any) -> list[Any]:
        """The first column of all rows."""
        return [row[0] for row in self.rows(name, **params)]

    def value(self, name: str, /, **params: Any) -> Any:
        """The one value that a query gives."""
        (value,) = self.column(name, **params)
        return value

    def blobs(self, name: str, /, **params: Any) -> Iterator[bytes]:
        """The first column in its binary form, for megabytes of it. A null is empty.

        libpq receives them in one call, without the GIL, which psycopg would take back for every
        few kilobytes. Ctrl-C has to wait for that call, so the query must not wait for a lock.
        """
        statement = psycopg.ClientCursor(self.connection).mogrify(query(name), params)
        encoding = self.connection.info.encoding
        with self.connection.lock:
            result = self.connection.pgconn.exec_params(
                statement.encode(encoding), None, result_format=Format.BINARY
            )
        if result.status != ExecStatus.TUPLES_OK:
            error = psycopg.errors.error_from_result(result, encoding)
            # libpq's own errors, such as a lost connection, have no SQLSTATE to give them a class.
            raise error if error.sqlstate else psycopg.OperationalError(str(error))
        return (result.get_value(row, 0) or b"" for row in range(result.ntuples))

    def copy(self, name: str, types: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Feed a binary ``COPY ... FROM STDIN``."""
        with self._cursor() as cursor, cursor.copy(query(name)) as copy:
            copy.set_types(types)
            for row in rows:
                copy.write_row(row)

    def script(self, statements: str) -> None:
        """Run several statements that take no parameters."""
        with self._cursor() as cursor:
            cursor.execute(statements.encode(), prepare=False)

    def _cursor(self) -> psycopg.Cursor[Any]:
        return psycopg.Cursor(self.connection, row_factory=namedtuple_row)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise gcsearch's own errors for the database errors that a user can mend."""
    try:
        yield
    except psycopg.errors.NoDataFound as error:
        raise NotFoundError(_message(error)) from error
    except (psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction) as error:
        raise ServerError(
            f"PostgreSQL refused: {_message(error)}. Connect as a role that may do this."
        ) from error
    except psycopg.errors.InvalidParameterValue as error:
        raise InputError(_message(error)) from error
    except psycopg.errors.InFailedSqlTransaction as error:
        raise ServerError("Your transaction has failed already: roll it back first.") from error
    except psycopg.errors.ForeignKeyViolation as error:
        raise NotFoundError(
            "The collection or an image was removed while gcsearch worked on it: try again."
        ) from error
    except psycopg.errors.UntranslatableCharacter as error:
        raise InputError(f"The database's encoding cannot hold this: {_message(error)}.") from error
    except (psycopg.OperationalError, psycopg.errors.DataCorrupted) as error:
        raise ServerError(f"PostgreSQL failed: {_message(error)}") from error
    except psycopg.Error as error:
        if error.sqlstate == _CANNOT_INSTALL:
            raise SchemaError(_message(error)) from error
        raise
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r} is not text that PostgreSQL can hold.") from error


def _log_lag(notice: psycopg.errors.Diagnostic) -> None:
    if notice.sqlstate == _RESULTS_LAG:
        logging.getLogger("gcsearch").warning("%s", notice.message_primary)


def _message(error: psycopg.Error) -> str:
    message = error.diag.message_primary or " ".join(str(error).split())
    return " ".join(filter(None, [message, error.diag.message_hint]))
