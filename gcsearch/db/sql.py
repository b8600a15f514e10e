"""The files under ``sql/``."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package in a wheel, beside it in a checkout.
SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


def query(name: str) -> bytes:
    """The statement ``file.query``: what follows ``-- name: query`` in ``queries/file.sql``."""
    file, _, member = name.partition(".")
    return _queries_in(file)[member]


@cache
def _queries_in(file: str) -> dict[str, bytes]:
    text = (SQL_FOLDER / "queries" / f"{file}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    return {name: body.encode() for name, body in zip(parts[::2], parts[1::2], strict=True)}
