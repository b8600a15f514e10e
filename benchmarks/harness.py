"""What the benchmarks share: a scratch server, images, timing and tables."""

import argparse
import itertools
import random
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

import gcsearch
from gcsearch.db.embedded import EmbeddedServer


def arguments(description: str | None) -> argparse.ArgumentParser:
    """A parser that knows where the public image sets are."""
    parser = argparse.ArgumentParser(description=description)
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    parser.add_argument("--data", type=Path, default=default, help="the public image sets")
    return parser


@contextmanager
def scratch_server() -> Iterator[EmbeddedServer]:
    """A running, migrated server that is deleted afterwards. ``home`` has room for files too."""
    with tempfile.TemporaryDirectory(prefix="gcsearch-benchmark-") as home:
        server = EmbeddedServer(Path(home))
        try:
            gcsearch.migrate(server.start())
            yield server
        finally:
            server.stop(immediately=True)


def write_crops(data: Path, folder: Path, count: int) -> Path:
    """Fill a folder with distinct JPEGs, a thousand to a subfolder: seeded crops of the photos."""
    photos = sorted([*data.glob("caltech101/test/*/*.jpg"), *data.glob("clutter/*/*.jpg")])
    rng = random.Random(0)
    rng.shuffle(photos)
    for number, photo in zip(range(count), itertools.cycle(photos)):
        with Image.open(photo) as image:
            left, right = (rng.uniform(0, 0.15) * image.width for _ in range(2))
            top, bottom = (rng.uniform(0, 0.15) * image.height for _ in range(2))
            crop = image.convert("RGB").crop(
                (left, top, image.width - right, image.height - bottom)
            )
        path = folder / f"{number // 1000:03}" / f"{number:06}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        crop.save(path, quality=90, comment=str(number))
    return folder


def seconds(job: Callable[[], object]) -> float:
    """The time that one run takes."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_seconds(job: Callable[[], object], runs: int = 4) -> float:
    """The shortest of several runs, which is a warm one."""
    return min(seconds(job) for _ in range(runs))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, ready for the docs."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
