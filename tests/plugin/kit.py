"""What the tests of gcsearch as a guest in an application's database share."""

from functools import cache

import numpy as np
import psycopg
import pytest
from PIL import Image

from gcsearch.imaging.decode import encode
from gcsearch.records.descriptors import Constellation, ModelShape
from tests.support import scene

on_both_servers = pytest.mark.parametrize("server", [17, 18], indirect=True)

QUICKLY = {"contexts": 4, "rounds": 6}
UNSCORED = "SELECT gcsearch.unscored_segments(gcsearch.model_id('bicycle', 'default'))"
WAITING = "SELECT pid FROM pg_locks WHERE NOT granted"


@cache
def photo(number):
    """A small JPEG, of a bicycle if the number is even."""
    pixels, _ = scene("car" if number % 2 else "bicycle", number)
    return encode(np.array(Image.fromarray(pixels).reduce(2)))


def numbered(numbers):
    return {str(number): photo(number) for number in numbers}


def ranking(photos, name="bicycle"):
    return photos.search(name, None)


def keys_of(photos, name="bicycle"):
    return sorted(hit.key for hit in ranking(photos, name))


def assert_sound(photos):
    """No damage, and each model's stored scores are the postings' own, one for every image."""
    assert photos.check().damage == []
    for model in photos.models():
        hits = ranking(photos, model.name)
        assert len(hits) == photos.status().images
        assert {hit.key: hit.score for hit in hits} == pytest.approx(photos.scan(model.name))


def contents(url):
    """Every row of every table of gcsearch's, by table."""
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'gcsearch'")
        return {
            table: connection.execute(
                f"SELECT md5(t::text) FROM gcsearch.{table} t ORDER BY 1"
            ).fetchall()
            for (table,) in tables.fetchall()
        }


class CoarseFeatures:
    """Cheap enough to train on again and again. Images differ in their number of descriptors."""

    name = "coarse"
    version = 1
    working_area = 48 * 48
    dims = 36
    levels = 2
    radii = (0.25, 0.5)
    model_shape = ModelShape(contexts=48, rounds=1, pooled=True)

    def describe(self, pixels):
        small = np.array(Image.fromarray(pixels).convert("L").resize((16, 16)), int)
        if np.ptp(small) == 0:
            return Constellation(np.empty((0, 36), np.uint8), np.empty((0, 2), np.uint8), (0, 0))
        patches = np.lib.stride_tricks.sliding_window_view(small, (6, 6))[::2, ::2].reshape(36, 36)
        levels = np.digitize(patches - patches.mean(axis=1, keepdims=True), [-8, 8])
        positions = (np.indices((6, 6)).reshape(2, -1).T[:, ::-1] * 2 + 3) * 16
        coarse = 6 + int(small.sum()) % 7
        rows = np.r_[:36, 0 : 3 * coarse : 3]
        return Constellation(
            levels[rows].astype(np.uint8), positions[rows].astype(np.uint8), (36, coarse)
        )
