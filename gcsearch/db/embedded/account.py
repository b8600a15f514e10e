"""Who the server runs as.

PostgreSQL refuses to run as root, and initdb needs a user that has a name, so root's server runs
as ``nobody``. It gets a group that no one else is in, and only that group may pass through the
server's folder. That keeps out other processes of ``nobody``, which cannot trace a process of
another group either.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gcsearch.errors import ServerError

if sys.platform != "win32":
    import grp
    import pwd

# Given out by neither groupadd nor systemd, and within the ids that containers map.
SPARE_GROUPS = range(65520, 65534)


@dataclass(frozen=True)
class Account:
    """A user and group to switch to; with neither, the caller's own."""

    user: int | None = None
    group: int | None = None

    @classmethod
    def for_server(cls) -> "Account":
        if os.geteuid() != 0:
            return cls()
        try:
            nobody = pwd.getpwnam("nobody").pw_uid
            return cls(nobody, min(set(SPARE_GROUPS) - {group.gr_gid for group in grp.getgrall()}))
        except (KeyError, ValueError):
            raise ServerError(
                "PostgreSQL cannot run as root, and this system lacks the user 'nobody' or a "
                "spare group id to run it with. Run gcsearch as an ordinary user."
            ) from None

    def let_through(self, folder: Path) -> None:
        """Close a folder to all but its owner and the server."""
        if self.group is None:
            folder.chmod(0o700)
        else:
            os.chown(folder, -1, self.group)
            folder.chmod(0o710)

    def give(self, folder: Path) -> None:
        if self.user is not None:
            os.chown(folder, self.user, -1)

    def can_reach(self, path: Path) -> bool:
        return self.run(["/bin/sh", "-c", 'test -x "$0"', path]).returncode == 0

    @contextmanager
    def route_to(self, folder: Path) -> Iterator[tuple[Path, list[int]]]:
        """A path by which the server reaches a folder, and the descriptors to hand it for that.

        An open descriptor leads past closed parents, such as ``/root``, without opening them.
        """
        if self.can_reach(folder):
            yield folder, []
            return
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            route = Path(f"/proc/self/fd/{descriptor}")
            if not route.exists():
                raise ServerError(
                    f"PostgreSQL cannot run as root, and as 'nobody' it cannot reach {folder}. "
                    "Set GCSEARCH_HOME to a folder whose parents all users may enter."
                )
            yield route, [descriptor]
        finally:
            os.close(descriptor)

    def run(
        self,
        command: Sequence[str | Path],
        inherit: Sequence[int] = (),
        output: IO[bytes] | int = subprocess.PIPE,
    ) -> subprocess.CompletedProcess[str]:
        """Run a program out of reach of the caller's terminal, folder and ``PG*`` variables."""
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            errors="replace",
            cwd="/",
            env={"PATH": os.defpath, "LC_ALL": "C"},
            pass_fds=inherit,
            start_new_session=True,
            user=self.user,
            group=self.group,
            extra_groups=None if self.group is None else [],
        )
