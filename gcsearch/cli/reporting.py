"""The ``--report`` option. The templates are loaded only by a command that writes one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gcsearch.api.collection import Collection
from gcsearch.cli.output import tell

if TYPE_CHECKING:
    from gcsearch.web.reports import Report


def _checked(path: Path | None) -> Path | None:
    if path is None:
        return None
    from gcsearch.web.reports import report_path

    return report_path(path)


ReportPath = Annotated[
    Path | None,
    typer.Option("--report", callback=_checked, help="Also write the results as one HTML file."),
]


@contextmanager
def reporting(path: Path, images: Collection) -> Iterator["Report"]:
    """A report to write, which is announced afterwards."""
    from gcsearch.web.reports import Report

    yield Report(images, path)
    tell(f"Wrote the report to {path}")
