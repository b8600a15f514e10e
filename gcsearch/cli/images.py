"""Commands that add, label, sync and remove images."""

from pathlib import Path
from typing import Annotated

import typer

from gcsearch.cli import options
from gcsearch.cli.options import AsJson, DryRun
from gcsearch.cli.output import (
    counted,
    end_with_failures,
    print_json,
    printable,
    progress_bar,
    tell,
)
from gcsearch.records.labels import Region
from gcsearch.records.results import AddReport, LabelReport, Removal

app = typer.Typer()

Annotations = Annotated[
    Path | None, typer.Option(help="COCO, Pascal VOC, YOLO, LabelMe or masks: a file or folder.")
]
_STORED = "Keys, or paths of files or folders."


# Paths are `str`: as a `Path`, an empty one would be the working folder, and typer would refuse
# the whole command for one unreadable file.
@app.command()
def add(
    context: typer.Context,
    paths: Annotated[list[str] | None, typer.Argument(help="Images, or folders of them.")] = None,
    label: Annotated[str | None, typer.Option(help="The object that they all hold.")] = None,
    label_from_folder: Annotated[
        bool, typer.Option("--label-from-folder", help="Label each by its folder's name.")
    ] = False,
    annotations: Annotations = None,
    manifest: Annotated[
        Path | None, typer.Option(help="CSV or JSON Lines with key, path, label and box.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Index images. Those stored already are not read again."""
    if not paths and not manifest:
        raise typer.BadParameter("name images, folders or a --manifest")
    with options.collection(context) as images, progress_bar() as progress:
        report = images.add(
            paths or (),
            label=label,
            label_from_folder=label_from_folder,
            annotations=annotations,
            manifest=manifest,
            progress=progress,
        )
    if as_json:
        print_json(report)
    else:
        tell(_summary(report))
    end_with_failures(report.failures)


@app.command()
def label(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="The object's name.")] = None,
    targets: Annotated[list[str] | None, typer.Argument(metavar="IMAGES", help=_STORED)] = None,
    box: Annotated[
        list[str] | None, typer.Option(help="Where it is: x,y,width,height. Repeat for several.")
    ] = None,
    wrong: Annotated[bool, typer.Option("--wrong", help="They do not hold it.")] = False,
    clear: Annotated[bool, typer.Option("--clear", help="Take the label off.")] = False,
    annotations: Annotations = None,
    as_json: AsJson = False,
) -> None:
    """Say that stored images hold an object, or that they do not. Retrain to use it."""
    if bool(targets) == bool(annotations):
        raise typer.BadParameter("give a name and images, or --annotations")
    if sum(map(bool, (box, wrong, clear, annotations))) > 1:
        raise typer.BadParameter("give only one of --box, --wrong, --clear and --annotations")
    regions = [Region.from_box(options.parse_box(text)) for text in box or ()]
    with options.collection(context) as images:
        if annotations:
            report = images.annotate(annotations, label=name)
        elif clear:
            report = LabelReport(images.unlabel(targets, name or ""), [])
        else:
            count = images.label(targets, name or "", regions=regions, present=not wrong)
            report = LabelReport(count, [])
    if as_json:
        print_json(report)
    else:
        done = "Unlabelled" if clear else "Marked" if wrong else "Labelled"
        tell(f"{done} {counted(report.images, 'image')}{' as wrong' if wrong else ''}.")
    end_with_failures(report.failures)


@app.command()
def sync(
    context: typer.Context,
    folders: Annotated[
        list[str] | None, typer.Argument(help="Default: everything added so far.")
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Remove the images whose files were deleted.")
    ] = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Add new files, reread changed ones and follow moved ones."""
    with options.collection(context) as images, progress_bar() as progress:
        report = images.sync(folders or (), prune=prune, dry_run=dry_run, progress=progress)
    if as_json:
        print_json(report)
    else:
        tell(_summary(report) + (" This was a dry run." if dry_run else ""))
        if prune:
            _print_removal(report.missing, dry_run)
        elif report.missing.keys:
            tell(f"Kept {_amount(report.missing)} whose files are gone: --prune removes them.")
    end_with_failures(report.failures)


@app.command()
def remove(
    context: typer.Context,
    targets: Annotated[list[str], typer.Argument(metavar="IMAGES", help=_STORED)],
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Remove images and their labels from the collection. No file is touched."""
    with options.collection(context) as images:
        removal = images.remove(targets, dry_run=dry_run)
    if as_json:
        print_json(removal)
    else:
        _print_removal(removal, dry_run)


def _summary(report: AddReport) -> str:
    counts = {
        "updated": report.updated,
        "moved": report.moved,
        "unchanged": report.unchanged,
        "skipped": len(report.failures),
    }
    others = (f", {count:,} {what}" for what, count in counts.items() if count)
    return f"{counted(report.added, 'image')} added{''.join(others)}."


def _print_removal(removal: Removal, dry_run: bool) -> None:
    for key in removal.keys:
        print(printable(key))
    tell(f"{'Would remove' if dry_run else 'Removed'} {_amount(removal)}.")


def _amount(removal: Removal) -> str:
    return f"{counted(len(removal.keys), 'image')} with {counted(removal.labels, 'label')}"
