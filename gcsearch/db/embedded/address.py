"""How clients reach the server: a Unix socket inside its data folder."""

import enum
import hashlib
import os
import socket
import stat
import struct
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from gcsearch.errors import ServerError

SUPERUSER = "postgres"
PORT = 5432
SOCKET = f".s.PGSQL.{PORT}"
LONGEST_SOCKET_PATH = 103  # macOS's limit; Linux allows 107 bytes.
# Left out, these would be taken from PG* variables that were set for some other server.
PINNED = (
    f"port={PORT}&hostaddr=&options=&client_encoding=UTF8"
    "&channel_binding=disable&gssencmode=disable&target_session_attrs=any"
)

PROTOCOL_3 = 3 << 16
CANNOT_CONNECT_NOW = b"\0C57P03\0"


class State(enum.Enum):
    DOWN = enum.auto()
    BUSY = enum.auto()
    """Starting, recovering or shutting down."""
    READY = enum.auto()


def url_of(data: Path) -> str:
    return f"postgresql://{SUPERUSER}@/postgres?host={quote(str(_host(data)))}&{PINNED}"


def state_of(data: Path) -> State:
    """Ask as ``pg_isready`` does, without the cost of a process or of importing a driver."""
    if not (data / SOCKET).exists():
        return State.DOWN
    login = f"user\0{SUPERUSER}\0\0".encode()
    hello = struct.pack("!ii", 8 + len(login), PROTOCOL_3) + login
    goodbye = struct.pack("!ci", b"X", 4)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(10)
        try:
            connection.connect(str(_host(data) / SOCKET))
        except (ConnectionRefusedError, FileNotFoundError):
            return State.DOWN
        try:
            connection.sendall(hello + goodbye)
            answer = connection.recv(4096)
        except (ConnectionError, TimeoutError):
            return State.BUSY
    return State.READY if answer and CANNOT_CONNECT_NOW not in answer else State.BUSY


def _host(data: Path) -> Path:
    """The data folder or, where libpq could not take its path, a short link to it.

    The socket stays where it is, so the link lets in no one who could not get in before.
    """
    path = str(data)
    if len(bytes(data / SOCKET)) <= LONGEST_SOCKET_PATH and path.isprintable() and "," not in path:
        return data
    link = _links_folder() / hashlib.sha256(bytes(data)).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(data)
    return link


def _links_folder() -> Path:
    folder = Path(f"/tmp/gcsearch-{os.geteuid()}")  # TMPDIR may be long, and differ between shells.
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise ServerError(
            f"{folder} is not a private folder of yours, so it cannot hold a link to the server's "
            "socket. Remove it, or set GCSEARCH_HOME to a short path without commas."
        )
    return folder
