"""Create, start and stop the embedded server."""

import logging
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from gcsearch.db.embedded.account import Account
from gcsearch.db.embedded.address import SOCKET, SUPERUSER, State, state_of, url_of
from gcsearch.db.embedded.locks import is_locked, locked
from gcsearch.db.embedded.programs import find_programs
from gcsearch.errors import ServerError

PATIENCE_SECONDS = 120
POLL_SECONDS = 0.01

log = logging.getLogger("gcsearch")


def default_home() -> Path:
    if named := os.environ.get("GCSEARCH_HOME"):
        return Path(named).expanduser()
    if sys.platform != "win32" and os.geteuid() == 0:
        return Path("/var/lib/gcsearch")
    return platformdirs.user_data_path("gcsearch")


class EmbeddedServer:
    """The PostgreSQL server that lives in ``home``. It outlives the process that starts it.

    ``major`` chooses the version of a new cluster; an existing one keeps the version that made it.
    """

    def __init__(self, home: Path, major: int | None = None) -> None:
        if sys.platform == "win32":
            raise ServerError(
                "The embedded server does not run on Windows. Name a PostgreSQL that has pgvector "
                "with --db or GCSEARCH_DB, or run gcsearch under WSL."
            )
        self.home = home.resolve()
        self._major = major
        self._folder = self.home / "server"
        self._data = self._folder / "data"
        self._pid_file = self._data / "postmaster.pid"
        self._log = self._folder / "server.log"
        # Held by whoever is creating, starting or stopping the server.
        self._control_lock = self._folder / "control.lock"
        # Held by every process of the server. Unlike a process id, it cannot be stale or reused.
        self._running_lock = self._folder / "running.lock"

    @property
    def url(self) -> str:
        """A superuser's connection, for psql and psycopg."""
        with self._explained():
            return url_of(self._data)

    @property
    def exists(self) -> bool:
        """Whether a cluster was created."""
        with self._explained():
            return self._data.exists()

    @property
    def pid(self) -> int | None:
        """The id of the server's main process, if it runs."""
        with self._explained(), suppress(FileNotFoundError):
            if state_of(self._data) is not State.DOWN:
                return int(self._pid_file.read_bytes().split()[0])
        return None

    @property
    def bin(self) -> Path:
        """The folder of postgres, psql, pg_dump and the rest, installed if need be."""
        with self._explained():
            self._make_folder()
            major = int((self._data / "PG_VERSION").read_text()) if self.exists else self._major
            return find_programs(self.home, major, Account.for_server())

    def start(self) -> str:
        """Install, create and start whatever is missing, and return the URL."""
        with self._explained():
            if state_of(self._data) is not State.READY:
                self._make_folder()
                with locked(self._control_lock) as lock:
                    if not self.exists:
                        self._create(lock)
                    self._bring_up()
        return self.url

    def stop(self, immediately: bool = False) -> bool:
        """Stop the server, and say whether it was running.

        ``immediately`` skips the last checkpoint, which the next start makes up for.
        """
        if not self.exists:
            return False
        with self._explained(), locked(self._control_lock):
            signalled = False
            for _ in self._polling("stop"):
                if not self._is_alive():
                    break
                if not signalled and (pid := self.pid):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGQUIT if immediately else signal.SIGINT)
                    signalled = True
            return signalled

    def _make_folder(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self._folder.stat().st_uid != os.geteuid():
            raise ServerError(
                f"{self._folder} belongs to another user. Run gcsearch as that user, "
                "or set GCSEARCH_HOME to a folder of your own."
            )
        Account.for_server().let_through(self._folder)

    def _create(self, lock: int) -> None:
        """Build the cluster under another name, so that a half-built one is never used."""
        account, initdb = Account.for_server(), self.bin / "initdb"
        log.info("Creating a database in %s", self.home)
        draft = self._folder / "draft"
        if draft.exists():
            shutil.rmtree(draft)
        draft.mkdir(mode=0o700)
        account.give(draft)
        options = [f"--username={SUPERUSER}", "--encoding=UTF8", "--locale=C"]
        options += ["--auth-local=trust", "--auth-host=reject", "--no-instructions"]
        with account.route_to(self._folder) as (folder, descriptors):
            result = account.run([initdb, *options, folder / draft.name], [lock, *descriptors])
        if result.returncode != 0:
            raise ServerError(
                f"Could not create a database in {self.home}:\n{_last_lines(result.stdout)}\n"
                "Mend that and try again, or set GCSEARCH_HOME to another folder."
            )
        with (draft / "postgresql.conf").open("ab") as settings:
            settings.write(Path(__file__).with_name("settings.conf").read_bytes())
        _flush(draft / "postgresql.conf")
        draft.rename(self._data)
        _flush(self._folder)

    def _bring_up(self) -> None:
        """Wait out a server that is on its way up or down, and launch one if none is left."""
        launched = False
        for _ in self._polling("accept connections"):
            if state_of(self._data) is State.READY:
                return
            if self._is_alive():
                continue
            if launched:
                raise ServerError(
                    f"PostgreSQL did not start. {self._log} ends with:\n"
                    f"{_last_lines(self._log.read_text(errors='replace'))}\n"
                    "Mend that and try again, or name another server with --db."
                )
            self._launch()
            launched = True

    def _launch(self) -> None:
        account, postgres = Account.for_server(), self.bin / "postgres"
        # After a reboot the process ids in these may be someone else's, which stops PostgreSQL.
        self._pid_file.unlink(missing_ok=True)
        (self._data / f"{SOCKET}.lock").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            self._log.replace(self._folder / "previous.log")
        with (
            locked(self._running_lock) as lock,
            account.route_to(self._folder) as (folder, descriptors),
            self._log.open("ab") as output,
        ):
            # The shell leaves at once, so the server is no child of the caller's.
            data = folder / self._data.name
            account.run(
                ["/bin/sh", "-c", '"$0" -D "$1" &', postgres, data], [lock, *descriptors], output
            )

    def _is_alive(self) -> bool:
        # A server that was started by hand answers without holding the lock.
        return is_locked(self._running_lock) or state_of(self._data) is not State.DOWN

    def _polling(self, goal: str) -> Iterator[None]:
        for attempt in range(round(PATIENCE_SECONDS / POLL_SECONDS)):
            if attempt == round(3 / POLL_SECONDS):
                log.info("Waiting for PostgreSQL to %s", goal)
            yield
            time.sleep(POLL_SECONDS)
        raise ServerError(
            f"PostgreSQL did not {goal} within {PATIENCE_SECONDS} seconds. It may be recovering "
            f"from a crash or finishing a long query: see {self._log}, and try again."
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ServerError(
                f"Cannot use the embedded server in {self.home}: {error}. "
                "Set GCSEARCH_HOME to a folder of your own, or name another server with --db."
            ) from error


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _last_lines(output: str) -> str:
    return "\n".join(output.strip().splitlines()[-6:])
