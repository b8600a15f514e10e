"""The usual choice: one DINOv2-small embedding per image, in pgvector."""

import subprocess
import time
from functools import partial
from pathlib import Path

import numpy as np
import psycopg
from numpy.typing import NDArray

from benchmarks.baselines import on_the_wire
from benchmarks.scale import torch_embeddings
from benchmarks.scale.bench import Figures
from benchmarks.scale.torch_embeddings import centre_crop
from gcsearch.features.neural.loading import network_for, settle
from gcsearch.features.neural.network import Network, unit
from gcsearch.parallel import map_ahead
from gcsearch.records.network import NetworkChoices

Vectors = NDArray[np.float32]

REAL_FOLDERS = 10


class Embedder:
    """Embeds a thousand files at a time, and keeps what it has embedded."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._embed = partial(_embed, network_for(settle(NetworkChoices(), None)))
        self._by_folder: dict[Path, Vectors] = {}

    def seconds(self, folder: Path) -> float:
        """Per image, from files to rows in pgvector. No vector index is built."""
        files = sorted(folder.iterdir())
        self._embed(files[0])
        start = time.perf_counter()
        vectors = self._by_folder[folder] = np.array(list(map_ahead(self._embed, files)))
        _store(self._url, files, vectors)
        return (time.perf_counter() - start) / len(files)

    def vectors(self, folders: list[Path], count: int) -> Vectors:
        """Those of the first folders, and blends of three for the images that remain."""
        for folder in folders[:REAL_FOLDERS]:
            if folder not in self._by_folder:
                self.seconds(folder)
        real = np.concatenate([self._by_folder[folder] for folder in folders[:REAL_FOLDERS]])
        picks = real[np.random.default_rng(0).integers(len(real), size=(3, count - len(real)))]
        return np.concatenate([real, unit(picks[0] + 0.4 * picks[1] + 0.2 * picks[2])])


def time_torch(python: Path, folder: Path) -> Figures:
    """Seconds per image with `transformers`. Storing the vectors is left out."""
    timed = subprocess.check_output([python, torch_embeddings.__file__, folder])
    return dict(zip(("embed float32", "embed bfloat16"), map(float, timed.split()), strict=True))


def _embed(network: Network, file: Path) -> Vectors:
    """In 8-bit integers, as gcsearch runs the network, but without any regions."""
    tokens, _ = network.encode(centre_crop(file))
    return unit(tokens[0])


def _store(url: str, files: list[Path], vectors: Vectors) -> None:
    with psycopg.connect(url) as connection:
        connection.execute("DROP TABLE IF EXISTS embeddings")
        connection.execute("CREATE TABLE embeddings (key text PRIMARY KEY, embedding vector)")
        with connection.cursor().copy("COPY embeddings FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "bytea"])
            for file, vector in zip(files, vectors, strict=True):
                copy.write_row((str(file), on_the_wire(vector)))
