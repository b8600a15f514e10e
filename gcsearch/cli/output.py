"""Print results to stdout, and progress and messages to stderr."""

import csv
import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from typing import Any

import typer

from gcsearch.records.results import Failure, Progress, no_progress

SOME_SKIPPED = 3
"""The exit status when the job was done, apart from images that could not be read."""

# Control codes, direction overrides, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"^(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def printable(text: object) -> str:
    """Text that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def tell(message: str) -> None:
    """A message for the person, not for the next program in the pipe."""
    print(printable(message), file=sys.stderr)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: Any) -> None:
    def plain(item: Any) -> Any:
        if is_dataclass(item) and not isinstance(item, type):
            return asdict(item)
        return item.isoformat()

    print(json.dumps(value, default=plain))


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Aligned columns, one line a row, under a header that only a terminal gets."""
    lines = [[_cell(value) for value in row.values()] for row in rows]
    if lines and sys.stdout.isatty():
        lines.insert(0, list(rows[0]))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def print_csv(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """CSV in which no text can run as a spreadsheet formula."""
    # Quoted throughout, so that a spreadsheet that splits at semicolons leaves text whole.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in [columns, *rows]:
        writer.writerow(
            _FORMULA.sub("'", printable(cell)) if isinstance(cell, str) else cell for cell in row
        )


def end_with_failures(failures: Sequence[Failure]) -> None:
    """Name what was skipped and, if anything was, exit with a status that says so."""
    sys.stdout.flush()
    for failure in failures:
        tell(f"Skipped {failure.key}: {failure.cause}")
    if failures:
        raise typer.Exit(SOME_SKIPPED)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar for the task at hand, if stderr is a terminal."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        tasks: dict[str, progress.TaskID] = {}

        def show(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                while tasks:
                    bar.remove_task(tasks.popitem()[1])
                tasks[task] = bar.add_task(task, total=total)
            bar.update(tasks[task], completed=done, total=total)

        yield show


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, tuple):
        return ",".join(f"{number:g}" for number in value)
    return "" if value is None else printable(value)
