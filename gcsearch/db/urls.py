"""Open connections by URL. No message from here quotes a URL, which may hold a password."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from gcsearch.errors import ServerError

_SQLALCHEMY_SCHEME = re.compile(r"^postgresql\+\w+://")
# An unescaped @ or / in a password makes libpq take its pieces for the host, port or database.
_STRAY_AT = re.compile(r"^\w+://[^@/]*[@/][^?]*@")
_DEFAULTS = {"connect_timeout": 10, "fallback_application_name": "gcsearch"}


def libpq_url(url: str) -> str:
    """The URL without the driver that SQLAlchemy names in it."""
    return _SQLALCHEMY_SCHEME.sub("postgresql://", url.strip())


def open_connection(url: str) -> psycopg.Connection[Any]:
    """An autocommit connection."""
    options: dict[str, Any] = _DEFAULTS | _parsed(libpq_url(url)) | {"client_encoding": "utf8"}
    try:
        return psycopg.connect(**options, autocommit=True)
    except (psycopg.OperationalError, psycopg.ProgrammingError) as error:
        cause = str(error).splitlines()[0].removeprefix("connection failed: ")
    # Raised out here, so that the error keeps no link to the attempt and its password.
    raise ServerError(
        f"Cannot connect to PostgreSQL ({cause}): check the URL, and that the server is running."
    )


def _parsed(url: str) -> dict[str, Any]:
    try:
        options = conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        options = None
    if options is None or _STRAY_AT.match(url) or str(options.get("port", "")).strip("0123456789,"):
        raise ServerError(
            "The database URL is malformed: write it as postgresql://user:password@host/name, "
            "with %40 for @, %2F for / and %25 for % in a name or password."
        )
    return options
