"""The worker: follow attached tables, and run the trainings that SQL callers queue."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from psycopg import OperationalError

from gcsearch.db.connection import Connector
from gcsearch.errors import GcsearchError, InputError
from gcsearch.records.attachments import Loader, WorkReport
from gcsearch.records.results import Failure, no_progress
from gcsearch.settings import TrainingSettings
from gcsearch.workflows import leases
from gcsearch.workflows.attaching import attachment_in, check_folders
from gcsearch.workflows.collections import Store, open_store
from gcsearch.workflows.following import follow
from gcsearch.workflows.loading import Fetch, from_folders, summary_of, through_loader
from gcsearch.workflows.training import train

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0  # LISTEN would not get through a pooler, and NOTIFY makes commits take turns.
_MOST_TRAINING_CLAIMS = 3


@dataclass
class Worker:
    """Serves one collection or, if ``only`` is None, all. An obstacle in one spares the others."""

    connector: Connector
    only: str | None
    loader: Loader | None
    stop: threading.Event
    once: bool
    _report: WorkReport = field(default_factory=WorkReport)
    _obstacles: dict[str | None, Exception] = field(default_factory=dict)

    def run(self) -> WorkReport:
        """Work until told to stop or, with ``once``, until only retries are left."""
        if self.only is not None:
            open_store(self.connector, self.only)
        if not self.once and not self.connector.commits:
            raise InputError("A worker must commit as it goes: connect by URL, pool or engine.")
        while not self.stop.is_set():
            if not self._attempt(None, self._round):
                if self.once and (None in self._obstacles or not self._has_work()):
                    break
                self.stop.wait(POLL_SECONDS)
        if self.once and self._obstacles:
            raise next(iter(self._obstacles.values()))
        return self._report

    def _round(self) -> bool:
        with self.connector.transaction() as tx:
            tx.run("attachments.follow_row_security")
            names = tx.column("attachments.collections", only=self.only)
        followed = [self._attempt(name, partial(self._follow, name)) for name in names]
        return (not self.stop.is_set() and self._train()) or any(followed)

    def _attempt(self, collection: str | None, job: Callable[[], bool]) -> bool:
        """Whether the job found work. What stops it is logged once, and the job is tried again."""
        try:
            busy = job()
        except Exception as error:
            if not self.once and str(error) != str(self._obstacles.get(collection)):
                log.error("%s Trying again.", error, exc_info=not isinstance(error, GcsearchError))
            self._obstacles[collection] = error
            return False
        self._obstacles.pop(collection, None)
        return busy

    def _has_work(self) -> bool:
        with self.connector.transaction() as tx:
            rows = tx.rows("queue.has_work", only=self.only)
        return any(row.has_work and row.name not in self._obstacles for row in rows)

    def _follow(self, collection: str) -> bool:
        store = open_store(self.connector, collection)
        done = follow(store, self._fetch_for(store), self.stop)
        if done is None:
            return False
        self._report.indexed += done.indexed
        self._report.unchanged += done.unchanged
        self._report.removed += done.removed
        counts = done.indexed, done.unchanged, done.removed
        log.info("%r: %d indexed, %d unchanged, %d removed.", collection, *counts)
        self._note(done.failures)
        return True

    def _fetch_for(self, store: Store) -> Fetch:
        with self.connector.transaction() as tx:
            attachment = attachment_in(tx, store.id)
        if attachment and attachment.needs_loader:
            if self.loader is None:
                raise InputError(
                    f"No folder is named for the paths in {attachment.table}: attach it again with "
                    "--folder, or give the worker a --loader."
                )
            return partial(through_loader, self.loader)
        folders = attachment.folders if attachment else []
        check_folders(folders)
        return partial(from_folders, folders)

    def _train(self) -> bool:
        with self.connector.transaction() as tx:
            tx.run("trainings.take_turn")
            requests = tx.rows("trainings.claim", only=self.only, lease=leases.LENGTH)
        if not requests:
            return False
        ids, (_, name, _, owner, collection) = [row.id for row in requests], requests[0]
        with leases.Lease(self.connector, "trainings", owner, ids).held():
            if min(row.claims for row in requests) > _MOST_TRAINING_CLAIMS:
                error: str | None = "Every worker that took it up has crashed or been killed."
            else:
                error = self._error_in_training(collection, name)
            with self.connector.transaction() as tx:
                tx.run("trainings.finish", collection=owner, name=name, ids=ids, error=error)
        if error is None:
            log.info("%r: trained %r.", collection, name)
            self._report.trained = [*dict.fromkeys([*self._report.trained, name])]
        else:
            self._note([Failure(f"the training of {name}", error)])
        return True

    def _error_in_training(self, collection: str, name: str) -> str | None:
        try:
            store = open_store(self.connector, collection)
            train(store, name, None, TrainingSettings(), no_progress)
        except Exception as error:
            if isinstance(error.__cause__, OperationalError):
                raise  # The server's trouble, not the request's, which stays queued.
            return str(error) if isinstance(error, GcsearchError) else summary_of(error)
        return None

    def _note(self, failures: list[Failure]) -> None:
        """A worker that runs for months logs its failures rather than collect them."""
        if self.once:
            self._report.failures += failures
        else:
            for failure in failures:
                log.warning("Skipped %r: %r", failure.key, failure.cause)
