"""Kill the client or the server in the middle of add, train, remove and compact.

After each kill, every acknowledged call must have held, the interrupted one must be whole or
absent, `check` must be clean, and a rerun must complete.
"""

import hashlib
import multiprocessing
import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, cycle, product
from multiprocessing.connection import Connection
from pathlib import Path
from unittest.mock import patch

import psycopg

import gcsearch
from benchmarks.harness import arguments, print_table, scratch_server
from gcsearch.db.embedded import EmbeddedServer
from gcsearch.db.sql import query
from gcsearch.imaging.decode import encode
from gcsearch.imaging.drawn import draw_scene

JOBS = ("add", "train", "remove", "compact")
VICTIMS = ("client", "server")

_STATE = """
    SELECT key, encode(digest, 'hex') FROM gcsearch.images
    UNION ALL SELECT 'model', examples::text FROM gcsearch.models WHERE NOT retired
"""
_STATEMENT, _ACKNOWLEDGED = b"s", b"a"


@dataclass(frozen=True)
class Call:
    """One call of the API, and the entries of the state that it sets or, with None, deletes."""

    run: Callable[[gcsearch.Collection], object]
    changes: dict[str, str | None]


@cache
def _photo(number: int) -> bytes:
    return encode(draw_scene("car" if number % 2 else "bicycle", number)[0][::2, ::2].copy())


class Trial:
    """A collection on a server that may be killed, and the state that it ought to be in."""

    def __init__(self, server: EmbeddedServer, seed: int) -> None:
        self._server, self._rng, self._fresh = server, random.Random(seed), count()
        self._photos = gcsearch.connect(server.url).collection()
        self._photos.add({f"example {n}": _photo(2 * n) for n in range(4)}, label="bicycle")
        self._expected = self._state()
        # A round without kills counts each job's statements, and loads the kernels before a fork.
        self._statements: Counter[str] = Counter()
        for job in JOBS:
            with _announcing(partial(self._statements.update, [job])):
                for call in self._calls(job):
                    self._complete(call)

    def kill_during(self, job: str, victim: str) -> bool:
        """Verify one kill, and say whether it cut the job short."""
        calls = self._calls(job)
        heard = self._interrupt(calls, victim, self._rng.randint(1, self._statements[job]))
        acknowledged = heard.count(_ACKNOWLEDGED)
        for call in calls[:acknowledged]:
            self._expected = _changed(self._expected, call)
        pending, state = calls[acknowledged:], self._state()
        allowed = [self._expected, *(_changed(self._expected, call) for call in pending[:1])]
        assert state in allowed, f"{job}, {victim}: {state.items() ^ self._expected.items()}"
        self._verify(state)

        for call in pending:
            # A removal that held cannot be repeated: its keys are unknown.
            if job == "remove" and not call.changes.keys() & state.keys():
                self._expected = _changed(self._expected, call)
            else:
                self._complete(call)
        assert self._state() == self._expected
        self._verify(self._expected)
        assert job != "compact" or self._photos.status().removed == 0
        return bool(pending)

    def _calls(self, job: str) -> list[Call]:
        planners = self._add, self._train, self._remove, self._compact
        return planners[JOBS.index(job)]()

    def _add(self) -> list[Call]:
        """New images, and replacements, in calls small enough to set off merges."""
        calls = []
        for size in (1, 2, 1, 9, 1, 3):
            keys = [f"photo {next(self._fresh)}" for _ in range(size)] + self._some_keys(1)
            images = {key: _photo(2 * self._rng.randrange(40) + 1) for key in keys}
            digests = {key: hashlib.sha256(image).hexdigest() for key, image in images.items()}
            calls.append(Call(partial(gcsearch.Collection.add, images=images), dict(digests)))
        return calls

    def _train(self) -> list[Call]:
        """The number of examples tells the new model from the old."""
        examples = 3 if self._expected.get("model") == "4" else 4
        train = partial(
            gcsearch.Collection.train, name="bicycle", examples=examples, contexts=4, rounds=6
        )
        return [Call(train, {"model": str(examples)})]

    def _remove(self) -> list[Call]:
        keys = self._some_keys(15)
        return [
            Call(partial(gcsearch.Collection.remove, images=some), dict.fromkeys(some))
            for some in (keys[::3], keys[1::3], keys[2::3])
            if some
        ]

    def _compact(self) -> list[Call]:
        return [Call(gcsearch.Collection.compact, {})]

    def _some_keys(self, most: int) -> list[str]:
        keys = sorted(key for key in self._expected if key.startswith("photo"))
        return self._rng.sample(keys, min(most, len(keys) // 2))

    def _complete(self, call: Call) -> None:
        call.run(self._photos)
        self._expected = _changed(self._expected, call)

    def _interrupt(self, calls: list[Call], victim: str, statement: int) -> list[bytes]:
        """Kill up to 3 ms after the client starts the given statement. Gives all that it said."""
        context, delay = multiprocessing.get_context("fork"), self._rng.uniform(0, 0.003)
        reader, writer = context.Pipe(duplex=False)
        client = context.Process(target=_client, args=(self._photos, calls, writer))
        client.start()
        writer.close()
        heard, messages = [], _messages(reader)
        for message in messages:
            heard.append(message)
            if heard.count(_STATEMENT) == statement:
                break
        time.sleep(delay)
        if victim == "client":
            client.kill()
        else:
            _kill(self._server)
        heard += messages
        client.join()
        assert client.exitcode in (0, -signal.SIGKILL)
        self._server.start()
        self._await_orphans()
        return heard

    def _await_orphans(self) -> None:
        """The server goes on with a dead client's last statement, which may be its COMMIT."""
        busy = (
            "SELECT FROM pg_stat_activity WHERE application_name = 'gcsearch' AND state <> 'idle'"
        )
        with psycopg.connect(self._server.url, autocommit=True) as connection:
            while connection.execute(busy).rowcount:
                time.sleep(0.01)

    def _state(self) -> dict[str, str]:
        with psycopg.connect(self._server.url) as connection:
            return dict(connection.execute(_STATE).fetchall())

    def _verify(self, state: dict[str, str]) -> None:
        assert self._photos.check().damage == []
        hits, scanned = self._photos.search("bicycle", None), self._photos.scan("bicycle")
        assert sorted(hit.key for hit in hits) == sorted(state.keys() - {"model"})
        assert all(abs(hit.score - scanned[hit.key]) < 1e-12 for hit in hits)


def _changed(state: dict[str, str], call: Call) -> dict[str, str]:
    return {key: value for key, value in (state | call.changes).items() if value is not None}


def _announcing(announce: Callable[[], None]) -> AbstractContextManager[object]:
    """Call ``announce`` before each statement that gcsearch sends."""

    def announced(name: str) -> bytes:
        announce()
        return query(name)

    return patch("gcsearch.db.transaction.query", announced)


def _client(photos: gcsearch.Collection, calls: list[Call], pipe: Connection) -> None:
    with suppress(gcsearch.ServerError), _announcing(partial(pipe.send_bytes, _STATEMENT)):
        for call in calls:
            call.run(photos)
            pipe.send_bytes(_ACKNOWLEDGED)


def _messages(pipe: Connection) -> Iterator[bytes]:
    with suppress(EOFError):
        while True:
            yield pipe.recv_bytes()


def _kill(server: EmbeddedServer) -> None:
    """Every process of the server, with the first one stopped so that it starts no more."""
    pid = server.pid
    assert pid is not None
    os.kill(pid, signal.SIGSTOP)
    for doomed in [*Path(f"/proc/{pid}/task/{pid}/children").read_text().split(), pid]:
        os.kill(int(doomed), signal.SIGKILL)


def run(server: EmbeddedServer, kills: int, seed: int) -> Counter[tuple[str, str, bool]]:
    """Counts of kills by job, victim, and whether they cut the job short."""
    trial = Trial(server, seed)
    plan = zip(range(kills), cycle(product(VICTIMS, JOBS)))
    return Counter((job, victim, trial.kill_during(job, victim)) for _, (victim, job) in plan)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with scratch_server() as server:
        tally = run(server, options.kills, options.seed)
    print_table(
        ["Job", "Killed", "During the job", "Just after it"],
        [(*pair, tally[*pair, True], tally[*pair, False]) for pair in product(JOBS, VICTIMS)],
    )
    print(f"{tally.total()} kills: nothing acknowledged was lost, and every check was clean.")


if __name__ == "__main__":
    main()
