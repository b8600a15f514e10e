"""Find or install PostgreSQL's programs."""

import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from gcsearch.db.embedded.account import Account
from gcsearch.db.embedded.locks import locked
from gcsearch.errors import ServerError

DEFAULT_MAJOR = 18
OLDEST_MAJOR = 15
# conda writes the prefix into 255-byte slots, and initdb passes it through a shell and SQL.
LONGEST_HOME = 200
PLAIN_PATH = re.compile(r"[-\w .+@/]+")

log = logging.getLogger("gcsearch")


def find_programs(home: Path, major: int | None, account: Account) -> Path:
    """The ``bin`` folder of the given major version, or of any supported one for ``None``."""
    if named := os.environ.get("GCSEARCH_PG_BIN"):
        return _checked(Path(named).expanduser().resolve(), major, account)
    major = major or DEFAULT_MAJOR
    prefix = _shelf(home, account) / f"postgresql-{major}"
    with locked(prefix.with_suffix(".lock")) as lock:
        if not _is_installed(prefix):
            _install(major, prefix, lock)
    return prefix / "bin"


def _shelf(home: Path, account: Account) -> Path:
    """Where programs are kept: in the home or, if they could not run from there, in a cache."""
    is_plain = len(bytes(home)) <= LONGEST_HOME and PLAIN_PATH.fullmatch(str(home))
    if is_plain and account.can_reach(home):
        shelf = home / "programs"
    elif os.geteuid() == 0:
        shelf = platformdirs.site_cache_path("gcsearch")
    else:
        shelf = platformdirs.user_cache_path("gcsearch")
    shelf.mkdir(parents=True, exist_ok=True)
    shelf.chmod(0o755)
    return shelf


def _is_installed(prefix: Path) -> bool:
    """Whether an install finished, and at this place: programs do not survive a move."""
    receipt = prefix / "installed-at"
    return (
        (prefix / "bin" / "postgres").exists()
        and receipt.exists()
        and receipt.read_bytes() == bytes(prefix)
    )


def _install(major: int, prefix: Path, lock: int) -> None:
    log.info("Installing PostgreSQL %d and pgvector from conda-forge (about 40 MB, once)", major)
    if prefix.exists():
        shutil.rmtree(prefix)
    environment = dict(os.environ)
    if not os.access(environment.get("HOME", ""), os.W_OK):  # As for service accounts.
        environment.setdefault("XDG_CACHE_HOME", str(prefix.with_name("downloads")))
    download = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("download.py"), str(major), prefix],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        env=environment,
        pass_fds=[lock],
        umask=0o022,
    )
    if download.returncode != 0:
        raise ServerError(
            f"Could not install PostgreSQL {major} and pgvector from conda-forge: "
            f"{download.stderr.strip()}\nCheck the network and the free space, and try again. "
            "Or set GCSEARCH_PG_BIN to the bin folder of a PostgreSQL that has pgvector, "
            "or name a running server with --db."
        )
    (prefix / "installed-at").write_bytes(bytes(prefix))


def _checked(folder: Path, major: int | None, account: Account) -> Path:
    problem = f"GCSEARCH_PG_BIN names {folder}, which"
    if not all((folder / name).is_file() for name in ("postgres", "initdb")):
        raise ServerError(
            f"{problem} does not hold the programs postgres and initdb. "
            "Name the folder that 'pg_config --bindir' prints, or unset it."
        )
    if not account.can_reach(folder / "postgres"):
        raise ServerError(
            f"{problem} the server's unprivileged user may not run programs from. "
            "Install PostgreSQL where all users can read it, or unset it."
        )
    answer = account.run([folder / "postgres", "--version"]).stdout.strip()
    version = re.search(r"\(PostgreSQL\) (\d+)", answer)
    if not version:
        raise ServerError(f"{problem} holds a postgres that does not run: {answer}")
    found = int(version[1])
    if found < OLDEST_MAJOR or major not in (None, found):
        raise ServerError(
            f"{problem} holds PostgreSQL {found}, but this database needs version "
            f"{major or f'{OLDEST_MAJOR} or later'}. Name that version's folder, or unset it."
        )
    if (folder / "pg_config").exists():
        share = Path(account.run([folder / "pg_config", "--sharedir"]).stdout.strip())
        if not (share / "extension" / "vector.control").exists():
            raise ServerError(
                f"{problem} holds a PostgreSQL without pgvector. Install pgvector 0.8 or later "
                "there, or unset it."
            )
    return folder
