"""Keep other workers off queued work for as long as this one lives.

No transaction stays open meanwhile and no session holds a lock, so a lease works through a pooler.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

from gcsearch.db.connection import Connector
from gcsearch.errors import GcsearchError

LENGTH = timedelta(seconds=15)
"""How long a killed worker's work lies before another takes it up."""


@dataclass(frozen=True)
class Lease:
    """Rows of the table ``queue`` or ``trainings`` that this worker has claimed."""

    connector: Connector
    table: str
    collection: int
    ids: Sequence[int]

    @contextmanager
    def held(self) -> Iterator[None]:
        """Renew the lease throughout the block, and then end it for the rows that remain.

        The claim stays counted against them if the block fails in a way that they may have caused.
        """
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(LENGTH.total_seconds() / 3):
                self._extend(LENGTH, hand_back=False)

        renewer = threading.Thread(target=renew, name="gcsearch lease", daemon=True)
        renewer.start()
        blameless = True
        try:
            yield
        except Exception as error:
            blameless = isinstance(error, GcsearchError)
            raise
        finally:
            ended.set()
            renewer.join()
            self._extend(timedelta(), hand_back=blameless)

    def _extend(self, length: timedelta, hand_back: bool) -> None:
        # With the server out of reach the lease runs out, which is safe.
        with suppress(GcsearchError), self.connector.transaction() as tx:
            tx.run(
                f"{self.table}.extend",
                collection=self.collection,
                ids=list(self.ids),
                lease=length,
                hand_back=hand_back,
            )
