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


def embed_into_pgvector(url: str, files: list[Path], torch: Path | None) -> tuple[Vectors, Figures]:
    """The embeddings, and the seconds per image of each runtime. No vector index is built."""
    embed = partial(_embed, network_for(settle(NetworkChoices(), None)))
    embed(files[0])
    start = time.perf_counter()
    vectors = np.array(list(map_ahead(embed, files)))
    embedded = time.perf_counter()
    _store(url, files, vectors)
    storing = (time.perf_counter() - embedded) / len(files)
    figures = {"embed int8": (embedded - start) / len(files) + storing}
    if torch:
        timed = subprocess.check_output([torch, torch_embeddings.__file__, files[0].parent])
        float32, bfloat16 = (float(line) + storing for line in timed.split())
        figures |= {"embed float32": float32, "embed bfloat16": bfloat16}
    return vectors, figures


def mixtures(vectors: Vectors, count: int) -> Vectors:
    """Stand-ins for more images than there is time to embed: each blends three."""
    picks = np.random.default_rng(0).integers(len(vectors), size=(3, count))
    return unit(vectors[picks[0]] + 0.4 * vectors[picks[1]] + 0.2 * vectors[picks[2]])


def _embed(network: Network, file: Path) -> Vectors:
    """In 8-bit integers, as gcsearch runs the network, but without any regions."""
    tokens, _ = network.encode(centre_crop(file))
    return unit(tokens[0])


def _store(url: str, files: list[Path], vectors: Vectors) -> None:
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE embeddings (key text PRIMARY KEY, embedding vector)")
        with connection.cursor().copy("COPY embeddings FROM STDIN (FORMAT binary)") as copy:
            copy.set_types(["text", "bytea"])
            for file, vector in zip(files, vectors, strict=True):
                copy.write_row((str(file), on_the_wire(vector)))
