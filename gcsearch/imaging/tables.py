"""Rows with named cells, from CSV as spreadsheets save it or from JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from gcsearch.errors import InputError

Columns = Mapping[str, Sequence[str]]
"""For each column, the headings that stand for it, best first. The first column is required."""

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)', re.IGNORECASE)
_MAX_TITLE_ROWS = 50
_JSON_OBJECT = re.compile(r'^[ \t\[]*\{\s*"', re.MULTILINE)
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")


class Row(NamedTuple):
    """A row's first line in the file, and those of its cells that hold something."""

    line: int
    cells: dict[str, Any]


class Table(NamedTuple):
    """Rows, and what separated their cells; nothing for JSON."""

    rows: list[Row]
    separator: str


class _Header(NamedTuple):
    separator: str
    line: int
    cells: list[str]
    places: dict[str, list[int]]


def parse_table(text: str, columns: Columns) -> Table:
    """Tell JSON from CSV, and read the given columns. Others are ignored."""
    if _JSON_OBJECT.search(text[:4096]):
        return Table(list(_json_rows(text, columns)), "")
    header = _find_header(text, columns)
    return Table(list(_csv_rows(text, header)), header.separator)


def _find_header(text: str, columns: Columns) -> _Header:
    """The row and separator that give most known columns; of equals, the first and widest."""
    required = next(iter(columns))
    declared = _DECLARED_SEPARATOR.match(text)
    candidates = []
    for separator in declared[1] if declared else _SEPARATORS:
        with suppress(InputError):  # Under the wrong separator, quotes need not pair up.
            for line, cells in islice(_records(text, separator), _MAX_TITLE_ROWS):
                if required in (places := _places(cells, columns)):
                    candidates.append(_Header(separator, line, cells, places))
    if not candidates:
        raise InputError(
            f"no row names a {required!r} column. Start the file with a header "
            f"such as {','.join(islice(columns, 4))}"
        )
    return max(candidates, key=lambda row: (len(row.places), -row.line, len(row.cells)))


def _heading(text: str) -> str:
    """Without case, spacing, punctuation or a unit in brackets."""
    return re.sub(r"(?<=.)[(\[].*|[\W_]", "", text.strip().casefold())


def _places(headings: Sequence[str], columns: Columns) -> dict[str, list[int]]:
    """Where each column is: in more than one place if its heading is repeated."""
    found: dict[str, list[int]] = {}
    for place, heading in enumerate(headings):
        found.setdefault(_heading(heading), []).append(place)
    best = {column: next((n for n in names if n in found), "") for column, names in columns.items()}
    return {column: found[heading] for column, heading in best.items() if heading}


def _row(line: int, values: Sequence[Any], places: dict[str, list[int]]) -> Row:
    cells: dict[str, Any] = {}
    for column, indexes in places.items():
        for value in (values[index] for index in indexes if index < len(values)):
            if value not in (None, "", []) and cells.setdefault(column, value) != value:
                raise InputError(
                    f"line {line}: {column!r} is given twice, as {cells[column]!r} and {value!r}; "
                    "keep one such column, and give an image more rows instead"
                )
    return Row(line, cells)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, after the number of its first line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: {error}; look for a quote left open") from error


def _csv_rows(text: str, header: _Header) -> Iterator[Row]:
    for line, cells in _records(text, header.separator):
        # Files joined end to end repeat their header.
        if line <= header.line or cells == header.cells:
            continue
        if any(beyond := cells[len(header.cells) :]):
            raise InputError(
                f"line {line}: {beyond!r:.60} lies beyond the header's {len(header.cells)} "
                f"columns; put quotes around a cell that holds {header.separator!r}"
            )
        row = _row(line, cells, header.places)
        if any("\n" in cell or "\r" in cell for cell in row.cells.values()):
            raise InputError(f"line {line}: a cell runs over several lines; close its quotes")
        yield row


def _json_rows(text: str, columns: Columns) -> Iterator[Row]:
    """Objects one after another, however they are spread over lines, or in a list."""
    decoder = json.JSONDecoder()
    places: dict[tuple[str, ...], dict[str, list[int]]] = {}
    line, start, end = 1, 0, 0
    while match := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        try:
            entry, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {line}: not valid JSON ({error})") from error
        if not isinstance(entry, dict):
            raise InputError(f"line {line}: {entry!r:.60} is not a JSON object")
        if (keys := tuple(entry)) not in places:
            places[keys] = _places(keys, columns)
        yield _row(line, list(entry.values()), places[keys])
