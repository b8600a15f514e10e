"""``gcsearch serve``: the pages for teaching in a browser."""

import sys
from contextlib import suppress
from typing import Annotated

import typer

from gcsearch.cli import options
from gcsearch.cli.options import AsJson
from gcsearch.cli.output import print_json, tell
from gcsearch.errors import InputError

app = typer.Typer()


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Browse images and teach objects in a browser on this machine. Needs the web extra."""
    try:
        from gcsearch.web.server import Server
    except ModuleNotFoundError as error:
        raise InputError(
            f"`gcsearch serve` needs the web extra ({error.name} is missing): "
            "pip install '.[web]' in a clone."
        ) from error

    with options.database(context) as db, suppress(KeyboardInterrupt):
        server = Server(db, context.obj.collection, port)
        tell("Open this address, and keep it to yourself. Ctrl+C stops the server.")
        print_json({"url": server.url}) if as_json else print(server.url)
        sys.stdout.flush()
        server.run()
