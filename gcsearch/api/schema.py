"""Put gcsearch's schema into a database, and take it out again."""

from contextlib import closing

from gcsearch.api.targets import Target, connector_for, is_embedded
from gcsearch.db import migrations


def migrate(target: Target = None) -> int:
    """Install or update the schema, and count the migrations applied."""
    with closing(connector_for(target)) as connector, connector.transaction() as tx:
        return migrations.migrate(tx)


def migration_sql(target: Target = None) -> str:
    """What `migrate` would run on a database or, without one, on an empty one."""
    applied = 0
    if not is_embedded(target):
        with closing(connector_for(target)) as connector, connector.glance() as tx:
            applied = migrations.version(tx)
    return f"BEGIN;\n\n{migrations.script(applied)}\nCOMMIT;"


def uninstall(target: Target = None) -> bool:
    """Remove gcsearch's tables, functions and triggers, and say whether there were any.

    It is refused while a view, a foreign key or the like of the application's depends on them.
    """
    with closing(connector_for(target)) as connector, connector.transaction() as tx:
        return migrations.uninstall(tx)
