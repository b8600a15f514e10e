"""Any sequence of changes leaves the collection as it leaves a dictionary."""

from functools import cache
from itertools import count

import numpy as np
import psycopg
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from gcsearch.db import models
from gcsearch.db.transaction import Transaction
from gcsearch.imaging.decode import decode, encode
from tests.db.test_executors import reference_votes
from tests.plugin.kit import QUICKLY, CoarseFeatures, on_both_servers, photo, ranking

BLANK = encode(np.zeros((40, 40, 3), np.uint8))
KEYS = st.sampled_from("abcdefghijklmnopqrstuvwxyz")
CONTENTS = st.integers(0, 15).map(lambda number: photo(number + 4) if number else BLANK)
NAMES = st.sampled_from(["one", "other"])


@cache
def described(content):
    return CoarseFeatures().describe(decode(content, CoarseFeatures.working_area).pixels)


def expected_score(content, model):
    if content == BLANK:
        return 0
    exponent = (model.midpoint - reference_votes(described(content), model)) / model.spread
    return 1 / (1 + np.exp(exponent))


class Machine(RuleBasedStateMachine):
    def __init__(self, photos, connection):
        super().__init__()
        self.photos, self.connection = photos, connection
        self.images, self.models = {}, {}

    @initialize()
    def start(self):
        for number, name in enumerate(["one", "other"]):
            self.images[f"{name} example"] = photo(number)
            self.photos.add(photo(number), key=f"{name} example", label=name)
        self.train("one", seed=0)

    @rule(images=st.dictionaries(KEYS, CONTENTS, min_size=1, max_size=10), singly=st.booleans())
    def add(self, images, singly):
        for some in [{key: images[key]} for key in images] if singly else [images]:
            report = self.photos.add(some)
            assert report.added == len(some.keys() - self.images.keys())
            assert report.unchanged == len(some.items() & self.images.items())
            self.images |= some

    @precondition(lambda self: len(self.images) > 2)
    @rule(data=st.data(), content=CONTENTS)
    def replace(self, data, content):
        self.add({data.draw(self.stored_keys()): content}, singly=True)

    @precondition(lambda self: len(self.images) > 2)
    @rule(data=st.data())
    def remove(self, data):
        keys = sorted(data.draw(st.sets(self.stored_keys(), min_size=1)))
        assert self.photos.remove(keys).keys == keys
        for key in keys:
            del self.images[key]

    @rule()
    def compact(self):
        assert self.photos.compact().segments_after == 1
        assert self.photos.status().removed == 0

    @rule(name=NAMES, seed=st.integers(0, 3))
    def train(self, name, seed):
        self.photos.train(name, seed=seed, **QUICKLY)
        self.models[name] = models.read_current(
            Transaction(self.connection), self.photos.name, name
        )

    @rule(limit=st.integers(0, 5), offset=st.integers(0, 5))
    def search(self, limit, offset):
        page = self.photos.search("one", limit, offset=offset)
        assert page == ranking(self.photos, "one")[offset : offset + limit]

    @invariant()
    def rankings_follow_from_the_images_and_the_model(self):
        for name, model in self.models.items():
            scores = {key: expected_score(content, model) for key, content in self.images.items()}
            hits = ranking(self.photos, name)
            assert [hit.key for hit in hits] == sorted(scores, key=lambda key: (-scores[key], key))
            assert {hit.key: hit.score for hit in hits} == pytest.approx(scores)
            scan = "SELECT key, score FROM gcsearch.scan(%s, %s)"
            scanned = self.connection.execute(scan, [name, self.photos.name]).fetchall()
            assert dict(scanned) == pytest.approx(scores)

    def teardown(self):
        if self.images:
            assert self.photos.check().damage == []

    def stored_keys(self):
        return st.sampled_from(sorted(key for key in self.images if "example" not in key))


@on_both_servers
def test_the_collection_behaves_as_a_dictionary(coarse, db, url):
    names = map(str, count())
    with psycopg.connect(url, autocommit=True) as connection:
        run_state_machine_as_test(
            lambda: Machine(db.collection(next(names)), connection),
            settings=settings(max_examples=8, stateful_step_count=15),
        )
