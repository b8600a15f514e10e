"""``gcsearch db``: the server and the schema."""

from typing import Annotated

import typer

from gcsearch.api import schema
from gcsearch.api.targets import embedded_server
from gcsearch.cli import options
from gcsearch.cli.output import counted, tell
from gcsearch.db.urls import libpq_url

app = typer.Typer(help="Manage the server and the schema.", no_args_is_help=True)


@app.command()
def url(context: typer.Context) -> None:
    """Print a URL that psql and psycopg accept, starting the embedded server if need be."""
    if context.obj.db:
        print(libpq_url(context.obj.db))
    else:
        options.database(context).close()
        print(embedded_server().url)


@app.command()
def stop() -> None:
    """Stop the embedded server. The next command starts it again."""
    was_running = embedded_server().stop()
    tell("Stopped the embedded server." if was_running else "The embedded server is not running.")


@app.command()
def migrate(
    context: typer.Context,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL and change nothing.")] = False,
) -> None:
    """Install or update gcsearch's schema."""
    if sql:
        print(schema.migration_sql(context.obj.db))
    elif applied := schema.migrate(context.obj.db):
        tell(f"Applied {counted(applied, 'migration')}.")
    else:
        tell("The schema is up to date.")


@app.command()
def uninstall(context: typer.Context, yes: options.Yes = False) -> None:
    """Remove gcsearch's schema, with every collection, label and model in it."""
    options.confirm("Remove every collection, label and model from this database?", yes)
    removed = schema.uninstall(context.obj.db)
    tell("Removed gcsearch from the database." if removed else "gcsearch is not installed there.")
