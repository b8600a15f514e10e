"""What attaching a table adds to the application's writes. Linux only."""

import time
from pathlib import Path

import numpy as np
import psycopg
from numpy.typing import NDArray

import gcsearch
from benchmarks.harness import arguments, print_table, scratch_server

_COLUMNS = "(id bigint PRIMARY KEY, photo text, price integer)"
_LAYOUTS = {
    "Plain": "CREATE TABLE {name} " + _COLUMNS,
    "Partitioned": "CREATE TABLE {name} " + _COLUMNS + " PARTITION BY RANGE (id);"
    "CREATE TABLE {name}_all PARTITION OF {name} DEFAULT",
}
_BULK, _SINGLES, _RUNS = 10_000, 300, 3
# Each is a statement, how often it runs, and the rows that it writes each time.
_WRITES = {
    "Bulk insert": (
        f"INSERT INTO {{name}} SELECT n, n || '.jpg' FROM generate_series(1, {_BULK}) n",
        1,
        _BULK,
    ),
    "Insert and commit": ("INSERT INTO {name} VALUES (-%s::integer, 'a.jpg')", _SINGLES, 1),
    "Change the image and commit": ("UPDATE {name} SET photo = 'b' WHERE id = %s", _SINGLES, 1),
    "Bulk update of another column": ("UPDATE {name} SET price = 1 WHERE id > 0", 1, _BULK),
}


def microseconds_per_row(app: psycopg.Connection, table: str) -> NDArray[np.float64]:
    """(n_writes, 2): the server's CPU time and the elapsed time, from an empty table and queue."""
    app.execute(f"TRUNCATE {table}; TRUNCATE gcsearch.queue")
    schedule = Path(f"/proc/{app.info.backend_pid}/schedstat")

    def clocks() -> NDArray[np.float64]:
        return np.array([int(schedule.read_text().split()[0]), time.perf_counter_ns()]) / 1e3

    costs = []
    for statement, times, rows in _WRITES.values():
        start = clocks()
        for number in range(times):
            app.execute(statement.format(name=table), [number + 1] if times > 1 else None)
        costs.append((clocks() - start) / times / rows)
    return np.array(costs)


def main() -> None:
    arguments(__doc__).parse_args()
    rows = []
    with (
        scratch_server() as server,
        gcsearch.connect(server.url) as db,
        psycopg.connect(server.url, autocommit=True) as app,
    ):
        for layout, create in _LAYOUTS.items():
            tables = [f"{layout.lower()}_{state}" for state in ("alone", "attached")]
            for table in tables:
                app.execute(create.format(name=table))
            db.collection(layout).attach(tables[1], key="id", image="photo")
            runs = [[microseconds_per_row(app, table) for table in tables] for _ in range(_RUNS)]
            for write, alone, attached in zip(_WRITES, *np.min(runs, axis=0), strict=True):
                cells = (f"{a:.1f} to {b:.1f}" for a, b in zip(alone, attached, strict=True))
                rows.append((layout, write, *cells, f"{attached[1] / alone[1]:.1f}x"))
    print_table(["Table", "Write", "Server CPU, µs per row", "Elapsed, µs per row", "Ratio"], rows)


if __name__ == "__main__":
    main()
