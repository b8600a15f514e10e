"""Commands for similar images and classification."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from gcsearch.api.collection import Collection
from gcsearch.cli import options
from gcsearch.cli.options import AsCsv, AsJson, Limit, ListAll
from gcsearch.cli.output import (
    counted,
    end_with_failures,
    print_csv,
    print_json,
    print_table,
    progress_bar,
    tell,
)
from gcsearch.cli.reporting import ReportPath, reporting
from gcsearch.records.labels import Box
from gcsearch.records.likeness import Classifications, DistanceEvaluation

app = typer.Typer()

_MOST_CONFUSIONS = 10

AsKey = Annotated[bool, typer.Option("--key", help="IMAGE is a key, even if a file has that name.")]
Exact = Annotated[bool, typer.Option("--exact", help="Match every image, not a shortlist.")]
Within = Annotated[
    Box | None,
    typer.Option(parser=options.parse_box, metavar="X,Y,W,H", help="Look at this part only."),
]


@app.command()
def train_distances(context: typer.Context, as_json: AsJson = False) -> None:
    """Learn from the labels which parts of each image matter, for similar and classify."""
    with options.collection(context) as images, progress_bar() as progress:
        result = images.train_distances(progress=progress)
    if as_json:
        print_json(result)
    else:
        tell(
            f"Learned the weights of {counted(result.images, 'image')} with "
            f"{counted(result.classes, 'label')} from {counted(result.triplets, 'triplet')}, "
            f"at C = {result.c:g}; {result.zero_weights:.0%} are zero."
        )


@app.command()
def prepare_similar(context: typer.Context) -> None:
    """Ready a collection for similar_to and classify in SQL, and for read-only roles."""
    with options.collection(context) as images, progress_bar() as progress:
        described = images.prepare_similar(progress=progress)
    tell(f"Described {counted(described, 'image')}. Those added from now on are ready at once.")


@app.command()
def similar(
    context: typer.Context,
    image: Annotated[str, typer.Argument(help="A file, or else the key of a stored image.")],
    limit: Limit = 20,
    list_all: ListAll = False,
    box: Within = None,
    among: Annotated[
        list[str] | None, typer.Option(help="List only this key. Repeat for several.")
    ] = None,
    exact: Exact = False,
    as_key: AsKey = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    report: ReportPath = None,
) -> None:
    """List the images most like an image, nearest first."""
    with options.collection(context) as images, progress_bar() as progress:
        query = file_or_key(images, image, as_key)
        near = images.similar(
            **query,
            limit=None if list_all else limit,
            box=box,
            among=among and [images.key_of(one) if os.path.lexists(one) else one for one in among],
            exact=exact,
            progress=progress,
        )
        if report:
            with reporting(report, images) as page:
                page.of_neighbours(near, **query, box=box)
    if as_json:
        print_json(near)
    elif as_csv:
        print_csv(("key", "path", "distance"), [(n.key, n.path, n.distance) for n in near])
    elif near:
        print_table(
            [{"distance": n.distance, "labels": ",".join(n.labels), "key": n.key} for n in near]
        )
    else:
        tell("There is no other image to list.")


@app.command()
def classify(
    context: typer.Context,
    names: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE...", help="Files and folders, or only keys."),
    ],
    box: Within = None,
    exact: Exact = False,
    as_key: AsKey = False,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Give each image the likeliest of the collection's labels; as JSON, with its neighbours."""
    with options.collection(context) as images, progress_bar() as progress:
        if box is None and not as_key and any(map(os.path.lexists, names)):
            outcome = images.classify_files(names, exact=exact, progress=progress)
            names = [str(result.path) for result in outcome.results]
        else:
            given = [file_or_key(images, name, as_key) for name in names]
            results = [
                images.classify(**one, box=box, exact=exact, progress=progress) for one in given
            ]
            outcome = Classifications(results, [])
        if len(images.tallies()) == 1:
            tell("The collection has only one label, so every image gets it.")
    rows = [
        (name, one.label, one.confidence) for name, one in zip(names, outcome.results, strict=True)
    ]
    if as_json:
        print_json(outcome.results)
    elif as_csv:
        print_csv(("image", "label", "confidence"), rows)
    else:
        print_table(
            [{"label": label, "confidence": sure, "image": name} for name, label, sure in rows]
        )
    end_with_failures(outcome.failures)


def file_or_key(images: Collection, name: str, as_key: bool = False) -> dict[str, Any]:
    """The argument of the API that a name on the command line stands for."""
    if as_key:
        return {"key": name}
    if os.path.lexists(name):
        return {"image": name}
    return {"key": images.key_of(name)}


def explain_distance(
    context: typer.Context, stored: str, other: str, out: Path, as_json: bool
) -> None:
    """``explain --between``."""
    with options.collection(context) as images, progress_bar() as progress:
        comparison = images.compare(
            images.key_of(stored), **file_or_key(images, other), out=out, progress=progress
        )
    tell(f"Drew {out}.")
    if as_json:
        print_json(comparison)
    else:
        print_table([{"distance": comparison.distance, "key": comparison.key}])


def evaluate_distances(
    context: typer.Context,
    on: list[str] | None,
    plot: Path | None,
    report: Path | None,
    as_json: bool,
) -> None:
    """``evaluate`` without a name."""
    with options.collection(context) as images, progress_bar() as progress:
        result = images.evaluate_distances(on=on, plot=plot, progress=progress)
        if report:
            with reporting(report, images) as page:
                page.of_classes(result)
    if as_json:
        print_json(result)
    else:
        tell(f"On {counted(result.held_out, 'held-out image')}, by examples per class:")
        print_table([asdict(point) for point in result.by_examples])
        _print_confusions(result)


def _print_confusions(result: DistanceEvaluation) -> None:
    confusions = [
        (count, label, given)
        for label, row in zip(result.labels, result.confusion, strict=True)
        for given, count in zip(result.labels, row, strict=True)
        if count and given != label
    ]
    commonest = sorted(confusions, key=lambda one: -one[0])[:_MOST_CONFUSIONS]
    sys.stdout.flush()
    tell("The commonest confusions:" if commonest else "Every image got its own label.")
    print_table([{"images": n, "of": label, "taken for": given} for n, label, given in commonest])
