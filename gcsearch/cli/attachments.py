"""Commands that make a collection follow an application's table."""

import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from gcsearch.cli import options
from gcsearch.cli.options import AsJson, Yes
from gcsearch.cli.output import counted, end_with_failures, print_json, tell
from gcsearch.errors import InputError
from gcsearch.records.attachments import Attachment, Backlog, Loader

app = typer.Typer()


@app.command()
def attach(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="NAME or SCHEMA.NAME, without SQL's quotes.")],
    key: Annotated[str, typer.Option(help="A unique text, integer or uuid column.")],
    image: Annotated[str, typer.Option(help="A column of paths, loader values or bytea.")],
    label: Annotated[str | None, typer.Option(help="A column that names the object.")] = None,
    folder: Annotated[
        list[Path] | None, typer.Option(help="Where paths may lead. Repeat for several.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Queue a table's rows, and from now on its changes, for the worker to index."""
    with options.collection(context) as images:
        attached = images.attach(table, key=key, image=image, label=label, folders=folder or ())
        queued = images.backlog().queued
    if as_json:
        print_json(attached)
    tell(f"Attached {attached.table}, with {counted(queued, 'row')} queued for `gcsearch worker`.")
    if attached.needs_loader:
        tell("No file is read until you attach it with --folder, or give the worker a --loader.")


@app.command()
def detach(context: typer.Context, yes: Yes = False, as_json: AsJson = False) -> None:
    """Leave the table as it was before, and remove its images and their labels. Models stay."""
    with options.collection(context) as images:
        if labels := images.detach(dry_run=True).labels:
            options.confirm(f"Detach the table, and delete {counted(labels, 'label')}?", yes)
        removal = images.detach()
    if as_json:
        print_json(removal)
    tell(f"Detached the table, and removed {counted(len(removal.keys), 'image')}.")


@app.command()
def worker(
    context: typer.Context,
    loader: Annotated[
        str | None,
        typer.Option(metavar="MODULE:FUNCTION", help="Turns a column's value into bytes."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Exit when the queue is drained.")] = False,
    as_json: AsJson = False,
) -> None:
    """Index queued rows and run queued trainings, for every collection or the one named."""
    source = context.find_root().get_parameter_source("collection")
    only = context.obj.collection if source and source.name == "COMMANDLINE" else None
    load = None if loader is None else _imported(loader)
    stop = threading.Event()
    former = signal.signal(signal.SIGTERM, lambda *_: stop.set())
    try:
        with options.database(context) as db:
            done = db.work(only, loader=load, once=once, stop=stop)
    finally:
        signal.signal(signal.SIGTERM, former)
    if as_json:
        print_json(done)
    else:
        tell(
            f"Indexed {counted(done.indexed, 'image')}, removed {done.removed:,}, and trained "
            f"{counted(len(done.trained), 'model')}."
        )
    end_with_failures(done.failures)


def status_lines(attached: Attachment | None, backlog: Backlog) -> Iterator[tuple[str, str]]:
    """What ``status`` says of the table and the worker."""
    if attached:
        columns = ", ".join(filter(None, [attached.key, attached.image, attached.label]))
        yield "table", f"{attached.table} ({columns})"
        yield "queued", f"{backlog.queued:,}, and {backlog.retrying:,} to be tried again"
    if backlog.problem:
        yield "problem", backlog.problem
    yield from (("training", name) for name in backlog.training)
    for name, cause in backlog.failed_training.items():
        yield "failed", f"the training of {name}: {cause}"


def tell_if_behind(backlog: Backlog) -> None:
    """For a command whose results may lack what the worker has yet to do."""
    if not backlog.caught_up:
        tell(backlog.problem or "The worker has not caught up: see `gcsearch status`.")


def _imported(name: str) -> Loader:
    if "" not in sys.path:
        sys.path.append("")  # The current folder, as application servers have it.
    try:
        function: Loader = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the loader {name!r} ({error}): write it as module:function."
        ) from error
    if not callable(function):
        raise InputError(f"The loader {name!r} is not a function: write it as module:function.")
    return function
