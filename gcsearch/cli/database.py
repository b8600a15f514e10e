"""``gcsearch db``: the server and the schema."""

import typer

from gcsearch.api import database
from gcsearch.cli import options
from gcsearch.cli.output import counted, tell

app = typer.Typer(help="Manage the server and the schema.", no_args_is_help=True)


@app.command()
def url(context: typer.Context) -> None:
    """Print a URL that psql and psycopg accept, starting the embedded server if need be."""
    options.database(context).close()
    print(context.obj.db or database.embedded_server().url)


@app.command()
def stop() -> None:
    """Stop the embedded server. The next command starts it again."""
    was_running = database.embedded_server().stop()
    tell("Stopped the embedded server." if was_running else "The embedded server is not running.")


@app.command()
def migrate(context: typer.Context) -> None:
    """Install or update gcsearch's schema."""
    applied = database.migrate(context.obj.db)
    tell(f"Applied {counted(applied, 'migration')}." if applied else "The schema is up to date.")
