import json
import subprocess
import sys

import pytest
from distributed import Client


class LoopbackCluster:
    """A real scheduler and worker processes, as the ``dask`` command starts them."""

    def __init__(self, folder):
        self._folder, self._file = folder, folder / "scheduler.json"
        self._log = (folder / "log").open("w")
        self.workers = {}
        self._scheduler = self._start(
            "scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"
        )
        self.client = Client(scheduler_file=str(self._file), set_as_default=False, timeout=60)
        self.address = json.loads(self._file.read_text())["address"]

    def fill_up(self):
        """Start workers until there are two."""
        self.workers = {pid: one for pid, one in self.workers.items() if one.poll() is None}
        while len(self.workers) < 2:
            worker = self._start(
                *("worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0"),
                *("--dashboard-address", "127.0.0.1:0", "--local-directory", self._folder),
            )
            self.workers[worker.pid] = worker
        self.client.wait_for_workers(2, timeout=60)

    def tasks_done(self):
        """For each worker."""
        return self.client.run(lambda dask_worker: dask_worker.state.executed_count)

    def stop(self):
        self.client.close()
        for process in (*self.workers.values(), self._scheduler):
            process.kill()
            process.wait()
        self._log.close()

    def _start(self, *arguments):
        common = "--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", self._file
        command = [sys.executable, "-m", "dask", *arguments, *common]
        return subprocess.Popen(command, stdout=self._log, stderr=self._log, cwd=self._folder)


@pytest.fixture(scope="package")
def running_cluster(tmp_path_factory):
    cluster = LoopbackCluster(tmp_path_factory.mktemp("dask"))
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(running_cluster, monkeypatch):
    """Two workers, which are given sixteen images at a time."""
    monkeypatch.setattr("gcsearch.workflows.indexing.SEGMENT_IMAGES", 16)
    running_cluster.fill_up()
    return running_cluster
