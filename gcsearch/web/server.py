"""Listen on the loopback interface."""

import os
import secrets
import socket

import uvicorn

from gcsearch.api.database import Database
from gcsearch.errors import InputError
from gcsearch.web.app import create_app
from gcsearch.web.guard import Guard


class Server:
    """Takes its port at once, so that ``url`` can be opened as soon as it is known."""

    def __init__(self, db: Database, collection: str, port: int = 0) -> None:
        token = secrets.token_urlsafe(24)
        app = Guard(create_app(db, collection), token)
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port} ({os.strerror(error.errno or 0)}): choose another, "
                "or leave out --port to get a free one."
            ) from error
        # asyncio sets this only on sockets that it made; without it, replies wait 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host, port = self._socket.getsockname()
        self.url = f"http://{host}:{port}/{token}/"
        # A log of requests would hold the token.
        self._uvicorn = uvicorn.Server(
            uvicorn.Config(app, ws="none", lifespan="off", proxy_headers=False, log_level="warning")
        )

    def run(self) -> None:
        """Serve until a signal or `stop`."""
        self._uvicorn.run([self._socket])

    def stop(self) -> None:
        """Make `run` return, from another thread."""
        self._uvicorn.should_exit = True
