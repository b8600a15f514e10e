"""Who may talk to the server, and what its pages may load."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_UPLOAD_BYTES = 64 * 2**20
TOO_LARGE = (
    f"The file is over the limit of {MOST_UPLOAD_BYTES >> 20} MiB for uploads: use a smaller copy, "
    "or `gcsearch add`."
)

# Any port, since an SSH tunnel may end on another one.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_OWN_FILES_ONLY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; "
)
# With trusted types, the browser refuses to parse any string as markup.
_APP_POLICY = _OWN_FILES_ONLY + "require-trusted-types-for 'script'"
_SWAGGER_POLICY = _OWN_FILES_ONLY + "script-src 'self' 'unsafe-inline'"
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Serves an application under ``/<token>/``, to its own pages alone.

    The token is in the path rather than in a cookie, which a browser would also send to every
    other server on this host, and with requests that other sites make.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        root = f"/{self._token}"
        policy = _SWAGGER_POLICY if scope["path"] == f"{root}/docs" else _APP_POLICY

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({**_HEADERS, "Content-Security-Policy": policy})
            await send(message)

        respond = self._refusal(scope) or self._app
        await respond({**scope, "root_path": root}, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("gcsearch answers only as 127.0.0.1 or localhost.", 403)
        if headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("gcsearch answers only its own pages.", 403)
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return PlainTextResponse(
                "Open the whole address that `gcsearch serve` printed: it holds a token, which is "
                "new at each start.",
                403,
            )
        # The application counts the bytes of a body that comes without its length.
        if int(headers.get("content-length", 0)) > MOST_UPLOAD_BYTES:
            return PlainTextResponse(TOO_LARGE, 413)
        return None
