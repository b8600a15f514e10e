"""The options that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from gcsearch.api.collection import Collection
from gcsearch.api.database import Database, connect
from gcsearch.cli.output import printable
from gcsearch.errors import NotFoundError
from gcsearch.records.labels import Box

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Limit = Annotated[int, typer.Option(min=1, help="Most images to list.")]
ListAll = Annotated[bool, typer.Option("--all", help="List every image.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would happen; change nothing.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]
FeaturesName = Annotated[
    str, typer.Option("--features", help="contour, paper, paper-grey or neural.")
]
Weights = Annotated[
    str | None,
    typer.Option(help="For neural: a DINOv2 model on the Hugging Face hub, or its folder."),
]
Resolution = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="For neural: reduce images to about N x N pixels. Default: 448."
    ),
]
ModelName = Annotated[str, typer.Argument(help="Name of a trained model.")]


@dataclass(frozen=True)
class Globals:
    """The options that any command takes."""

    db: str | None
    collection: str
    scheduler: str | None


def database(context: typer.Context) -> Database:
    return connect(context.obj.db, scheduler=context.obj.scheduler)


@contextmanager
def collection(context: typer.Context) -> Iterator[Collection]:
    with database(context) as db:
        yield db.collection(context.obj.collection)


@contextmanager
def taught_collection(context: typer.Context) -> Iterator[Collection]:
    """For a command that needs the labels or a model, which `find` and `demo` do not leave."""
    name = context.obj.collection
    with database(context) as db:
        try:
            yield db.collection(name)
        except NotFoundError as error:
            existing = db.collections()
            for meant in [name] if name in existing else existing:
                if meant.startswith(("find:", "demo:")) and not db.collection(meant).tallies():
                    raise NotFoundError(
                        f"{error}\n`{meant.partition(':')[0]}` stores no labels or model. With "
                        f"`--collection {meant}`, run `label NAME EXAMPLES` and `train NAME` first."
                    ) from error
            raise


def confirm(question: str, yes: bool) -> None:
    """Go on only after ``--yes`` or a typed yes."""
    if not yes:
        typer.confirm(printable(question), abort=True, err=True)


def parse_box(text: str) -> Box:
    """A box as ``search`` prints it, in a table or in JSON."""
    try:
        return Box(*map(float, text.strip("[]() ").replace(",", " ").split()))
    except (TypeError, ValueError):
        raise typer.BadParameter(f"a box is x,y,width,height in pixels, not {text!r}") from None
