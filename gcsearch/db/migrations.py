"""Create the schema, keep it current, and take it away."""

import re

from psycopg.errors import LockNotAvailable

from gcsearch.db.sql import SQL_FOLDER
from gcsearch.db.transaction import Transaction
from gcsearch.errors import SchemaError, ServerError

_MIGRATIONS = {int(file.name[:4]): file for file in sorted(SQL_FOLDER.glob("migrations/*.sql"))}
LATEST = max(_MIGRATIONS)


def version(tx: Transaction) -> int:
    """The last migration applied, or 0. A database newer than this code is refused."""
    applied: int = tx.value("schema.version") if tx.value("schema.installed") else 0
    if applied > LATEST:
        raise SchemaError(
            f"The database holds version {applied} of gcsearch's schema, and this release knows "
            f"only version {LATEST}: upgrade gcsearch."
        )
    return applied


def script(after: int = 0) -> str:
    """The SQL that takes a database from one version to the latest, to run in one transaction.

    Functions hold no data, so each migration simply replaces them all.
    """
    steps = [(SQL_FOLDER / "prelude.sql").read_text(encoding="utf-8")]
    for number, file in _MIGRATIONS.items():
        if number > after:
            steps.append(file.read_text(encoding="utf-8"))
            steps.append(f"INSERT INTO gcsearch.migrations (version) VALUES ({number});\n")
    files = [*sorted(SQL_FOLDER.glob("functions/*.sql")), SQL_FOLDER / "postlude.sql"]
    return "\n".join(steps + [file.read_text(encoding="utf-8") for file in files])


def migrate(tx: Transaction) -> int:
    """Apply what is missing, and count the migrations that took."""
    tx.run("schema.lock")
    applied = version(tx)
    _change_schema(tx, script(applied))
    return LATEST - applied


def uninstall(tx: Transaction) -> bool:
    """Drop what `script` creates, with all its data. False if nothing was installed."""
    tx.run("schema.lock")
    if not version(tx):
        return False
    ours = tx.row(
        "uninstall.objects",
        relations=_created("TABLE|VIEW|SEQUENCE"),
        functions=_created("FUNCTION|PROCEDURE"),
        types=_created("TYPE"),
    )
    if ours.dependents:
        raise SchemaError(
            f"Nothing was removed, because these depend on gcsearch: {'; '.join(ours.dependents)}. "
            "Drop or change them first."
        )
    # Dropping a trigger locks the application's table, whose users must not queue up for long.
    callers_timeout = tx.value("uninstall.swap_lock_timeout", timeout="2s")
    _change_schema(tx, "\n".join(ours.drops))
    tx.run("uninstall.drop_schema")
    tx.run("uninstall.swap_lock_timeout", timeout=callers_timeout)
    return True


def _change_schema(tx: Transaction, statements: str) -> None:
    try:
        tx.script(statements)
    except LockNotAvailable as error:
        raise ServerError(
            "Nothing was changed, because a long transaction is using gcsearch's tables or an "
            "attached one: try again when that has ended."
        ) from error


def _created(kinds: str) -> list[str]:
    return re.findall(rf"CREATE (?:OR REPLACE )?(?:{kinds}) gcsearch\.(\w+)", script())
