"""Long work, done beside the requests."""

import itertools
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from gcsearch.errors import GcsearchError, NotFoundError
from gcsearch.records.results import Progress

_KEPT = 32  # Of the finished jobs, whose results may be large.


@dataclass(frozen=True)
class Job:
    """How far some work is. Once ``finished``, it has a ``result`` or an ``error``."""

    id: int
    task: str = "Starting"
    done: int = 0
    total: int | None = None
    finished: bool = False
    result: Any = None
    error: str | None = None


class Jobs:
    """Runs each job on a thread that does not hold up the exit: its writes are atomic."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._jobs: dict[int, Job] = {}
        self._changed = threading.Condition()

    def start(self, work: Callable[[Progress], object]) -> Job:
        with self._changed:
            for old in [job.id for job in self._jobs.values() if job.finished][:-_KEPT]:
                del self._jobs[old]
            job = Job(next(self._ids))
            self._jobs[job.id] = job
        threading.Thread(target=self._run, args=(job.id, work), daemon=True).start()
        return job

    def watch(self, job_id: int, seconds: float) -> Job:
        """The job as it is when it finishes, or after ``seconds``."""
        with self._changed:
            self._changed.wait_for(lambda: self._get(job_id).finished, seconds)
            return self._get(job_id)

    def _get(self, job_id: int) -> Job:
        if job_id not in self._jobs:
            raise NotFoundError(f"There is no job {job_id}.")
        return self._jobs[job_id]

    def _run(self, job_id: int, work: Callable[[Progress], object]) -> None:
        def update(**changes: Any) -> None:
            with self._changed:
                self._jobs[job_id] = replace(self._jobs[job_id], **changes)
                self._changed.notify_all()

        try:
            result = work(lambda task, done, total: update(task=task, done=done, total=total))
            update(finished=True, result=result)
        except GcsearchError as error:
            update(finished=True, error=str(error))
        except Exception:
            logging.getLogger(__name__).exception("A job failed.")
            update(finished=True, error="gcsearch failed: its terminal shows where.")
