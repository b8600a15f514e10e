"""Commands that create and look after collections."""

from typing import Annotated

import typer

from gcsearch.cli import options
from gcsearch.cli.options import AsJson
from gcsearch.cli.output import print_json, printable, tell

app = typer.Typer()


@app.command()
def init(
    context: typer.Context,
    features: Annotated[
        str | None, typer.Option(help="contour (default), paper or neural.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Create a collection, choosing the features that it keeps for life."""
    with options.collection(context) as images:
        state = images.init(features)
    if as_json:
        print_json(state)
    else:
        tell(f"Collection {state.collection!r} uses the {state.features} features.")


@app.command()
def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Say what a collection holds, and which images could not be added."""
    with options.collection(context) as images:
        state = images.status()
    if as_json:
        print_json(state)
        return
    lines = [
        f"collection  {state.collection}",
        f"features    {state.features}",
        f"images      {state.images:,}",
        f"segments    {state.segments:,}",
        f"models      {state.models:,}",
        *(f"label       {name} ({count:,})" for name, count in state.labels.items()),
        *(f"failed      {failure.key}: {failure.cause}" for failure in state.failures),
    ]
    print("\n".join(map(printable, lines)))
