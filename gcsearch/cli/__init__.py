"""The command line. Each command parses, makes one call to the API, and prints."""

import atexit
import gc
import io
import logging
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from gcsearch.cli import (
    attachments,
    database,
    distances,
    evaluation,
    images,
    objects,
    serve,
    upkeep,
)
from gcsearch.cli.options import Globals
from gcsearch.cli.output import tell
from gcsearch.errors import GcsearchError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (objects, serve, images, distances, evaluation, attachments, upkeep):
    app.add_typer(commands.app)
app.add_typer(database.app, name="db")

_GLOBAL_OPTIONS = ("--db", "--collection", "--scheduler")


def _flush(*result: object, **options: object) -> None:
    """While typer still runs, which ends quietly on a closed pipe."""
    sys.stdout.flush()


@app.callback(result_callback=_flush)
def _globals(
    context: typer.Context,
    db: Annotated[
        str | None,
        typer.Option(envvar="GCSEARCH_DB", help="Database URL. Default: the embedded server."),
    ] = None,
    collection: Annotated[str, typer.Option(help="The collection to work on.")] = "default",
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler, whose workers do the heavy work."),
    ] = None,
) -> None:
    """Find an object, and where it is, across the images in your PostgreSQL catalogue."""
    context.obj = Globals(db or None, collection, scheduler or None)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit."""
    atexit.register(gc.freeze)  # Collecting the modules on the way out is a quarter of a search.
    log, handler = logging.getLogger("gcsearch"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    warnings.filterwarnings("ignore", module="PIL")  # About metadata in images that decode well.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For names that the locale lacks.
    try:
        app(_in_parsers_order(sys.argv[1:] if arguments is None else arguments), "gcsearch")
    except GcsearchError as error:
        for line in str(error).split("\n"):
            tell(line)
        sys.exit(1)
    finally:
        log.removeHandler(handler)


def _in_parsers_order(arguments: Sequence[str]) -> list[str]:
    """Allow what the parser does not: global options anywhere, and ``--like A B C``."""
    front: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        option, equals, value = word.partition("=")
        if word == "--":
            rest += [word, *words]
        elif option in _GLOBAL_OPTIONS:
            front += [option, value if equals else next(words, "")]
        elif option == "--like" and equals:
            rest += [option, value]
        elif rest[-2:-1] in (["--like"], ["--and-like"]) and not word.startswith("-"):
            rest += ["--and-like", word]
        else:
            rest.append(word)
    return front + rest
