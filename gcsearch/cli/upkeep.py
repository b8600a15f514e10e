"""Commands that create and look after collections."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.filesize import decimal

from gcsearch.cli import attachments, options
from gcsearch.cli.options import AsJson, ModelName, Yes
from gcsearch.cli.output import counted, print_json, printable, progress_bar, tell
from gcsearch.records.upkeep import Status

app = typer.Typer()
drop = typer.Typer(help="Delete a model or a whole collection.", no_args_is_help=True)
app.add_typer(drop, name="drop")

Shrink = Annotated[
    bool, typer.Option(help="Return the space to the file system; adds and scans wait meanwhile.")
]


@app.command()
def init(
    context: typer.Context,
    features: Annotated[
        str | None, typer.Option(help="contour (default), paper, paper-grey or neural.")
    ] = None,
    weights: options.Weights = None,
    resolution: options.Resolution = None,
    as_json: AsJson = False,
) -> None:
    """Create a collection, choosing the features that it keeps for life."""
    with options.collection(context) as images:
        state = images.init(features, weights=weights, resolution=resolution)
    if as_json:
        print_json(state)
    else:
        tell(f"Collection {state.collection!r} uses the {state.features} features.")


@app.command()
def status(context: typer.Context, as_json: AsJson = False) -> None:
    """Say what a collection holds, how large it is, and which images could not be added."""
    with options.collection(context) as images:
        state = images.status()
    if as_json:
        print_json(state)
    else:
        for topic, text in _status_lines(state):
            print(f"{topic:12}{printable(text)}")


@app.command()
def check(
    context: typer.Context,
    repair: Annotated[bool, typer.Option("--repair", help="Rebuild what is damaged.")] = False,
    as_json: AsJson = False,
) -> None:
    """Verify every image's picture, postings and scores. Exits with 1 if damage is left."""
    with options.collection(context) as images, progress_bar() as progress:
        found = images.check(repair=repair, progress=progress)
    if as_json:
        print_json(found)
    else:
        for verdict, listed in (("repaired", found.repaired), ("damaged", found.damage)):
            for one in listed:
                print(f"{verdict:10}{printable(one.key)}: {printable(one.cause)}")
        damaged = len({one.key for one in found.damage})
        advice = " Run `gcsearch check --repair`." if damaged and not repair else ""
        tell(f"Checked {counted(found.images, 'image')}: {damaged or 'none'} damaged.{advice}")
    if found.damage:
        raise typer.Exit(1)


@app.command()
def compact(context: typer.Context, shrink: Shrink = True, as_json: AsJson = False) -> None:
    """Give back the space of removed images, and merge segments."""
    with options.collection(context) as images, progress_bar() as progress:
        done = images.compact(shrink=shrink, progress=progress)
    if as_json:
        print_json(done)
        return
    tell(
        f"From {counted(done.segments_before, 'segment')} to {done.segments_after:,}, and from "
        f"{decimal(done.bytes_before)} on disk to {decimal(done.bytes_after)}."
    )
    for table in done.busy:
        tell(f"{table} was in use and kept its size: compact again later.")


@drop.command("model")
def drop_model(context: typer.Context, name: ModelName) -> None:
    """Delete a model and its scores. Its labels stay."""
    with options.collection(context) as images:
        images.drop_model(name)
    tell(f"Dropped the model {name!r}.")


@drop.command("collection")
def drop_collection(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="Name of the collection.")],
    shrink: Shrink = True,
    yes: Yes = False,
) -> None:
    """Delete a collection with its images, labels and models. No file is touched."""
    with options.database(context) as db:
        images = db.collection(name)
        state = images.status()
        if state.features:
            held = f"{counted(state.images, 'image')} and {counted(state.models, 'model')}"
            options.confirm(f"Delete {name!r}, with {held}?", yes)
        images.drop(shrink=shrink)
    tell(f"Dropped the collection {name!r}.")


@app.command("export")
def export_model(
    context: typer.Context,
    name: ModelName,
    file: Annotated[Path, typer.Argument(help="The JSON file to write.")],
) -> None:
    """Write a model to a file, to import elsewhere."""
    with options.collection(context) as images:
        images.export_model(name, file)
    tell(f"Wrote {file}.")


@app.command("import")
def import_model(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `export` wrote.")],
    name: Annotated[str | None, typer.Option(help="Default: the name in the file.")] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace a model of the same name.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Read a model from a file, and score the collection with it."""
    with options.collection(context) as images, progress_bar() as progress:
        model = images.import_model(file, name, replace=replace, progress=progress)
    if as_json:
        print_json(model)
    else:
        tell(f"Imported {model.name!r}.")


def _status_lines(state: Status) -> Iterator[tuple[str, str]]:
    sizes = state.sizes
    if state.features is None:
        yield "collection", f"{state.collection} does not exist yet: `gcsearch add` creates it"
    else:
        yield "collection", state.collection
        yield "features", state.features
        if network := state.network:
            yield "weights", f"{network.weights} (SHA-256 {network.sha256:.12})"
            yield "resolution", str(network.resolution)
        yield "images", f"{state.images:,}"
        if state.removed > 0:
            yield "removed", f"{state.removed:,}, whose space `gcsearch compact` returns"
        yield "segments", f"{state.segments:,}"
        yield "models", f"{state.models:,}"
        yield "postings", decimal(sizes.postings)
        yield "pictures", decimal(sizes.pictures)
        yield "scores", decimal(sizes.scores)
    yield "on disk", f"{decimal(sizes.on_disk)} for {counted(len(state.collections), 'collection')}"
    yield from (("other", name) for name in state.collections if name != state.collection)
    if state.backlog:
        yield from attachments.status_lines(state.attachment, state.backlog)
    yield from (("label", f"{name} ({count:,})") for name, count in state.labels.items())
    yield from (("failed", f"{failure.key}: {failure.cause}") for failure in state.failures)
