"""Time and memory of `add` at two sizes, and of an idle `sync` beside a bare walk."""

import multiprocessing
import os
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gcsearch
from benchmarks.harness import (
    arguments,
    best_seconds,
    print_table,
    scratch_server,
    seconds,
    write_crops,
)


def add(url: str, name: str, folders: list[Path], warm_up: Path) -> tuple[float, int]:
    """Seconds, apart from start-up, and this process's peak memory in bytes."""
    with gcsearch.connect(url) as db:
        db.collection(f"{name} warm-up").add(warm_up)
        taken = seconds(lambda: db.collection(name).add(folders))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, peak * (1 if sys.platform == "darwin" else 1024)


def bare_walk(folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                bare_walk(entry.path)
            else:
                entry.stat()


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--thousands", type=int, default=20, help="images in the larger run")
    options = parser.parse_args()
    large, small = options.thousands, max(1, options.thousands // 10)
    with scratch_server() as server:
        catalogue = write_crops(options.data, server.home / "catalogue", large * 1000)
        warm_up = write_crops(options.data, server.home / "warm-up", 300)
        runs = {"compile": [warm_up], "small": sorted(catalogue.iterdir())[:small]}
        results = []
        for name, folders in (runs | {"large": [catalogue]}).items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results.append(process.submit(add, server.url, name, folders, warm_up).result())
        _, (small_time, small_peak), (large_time, large_peak) = results
        with gcsearch.connect(server.url) as db:
            photos = db.collection("large")
            assert photos.sync().unchanged == large * 1000
            syncing = best_seconds(photos.sync)
            singles = [seconds(lambda f=f: photos.add(f)) for f in sorted(warm_up.rglob("*.jpg"))]
        walking = best_seconds(lambda: bare_walk(str(catalogue)))

    def row(what: str, one: float, other: float) -> list[str]:
        return [what, f"{one:,.2f}", f"{other:,.2f}", f"{other / one:.2f}x"]

    print_table(
        ["`add`", f"{small},000 images", f"{large},000 images", "Ratio"],
        [
            row("ms per image", small_time / small, large_time / large),
            row("Peak memory, MB", small_peak / 1e6, large_peak / 1e6),
        ],
    )
    print_table(
        ["", "`os.scandir` and `stat`", "`sync`", "Ratio"],
        [row(f"ms for {large},000 unchanged files", walking * 1e3, syncing * 1e3)],
    )
    median, worst = sorted(singles)[len(singles) // 2], max(singles)
    print(f"Adding one image to those: median {median * 1e3:.0f} ms, worst {worst * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
