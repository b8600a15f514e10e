"""The routes, the page and the errors, put together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from gcsearch.api.database import Database
from gcsearch.errors import GcsearchError, InputError, NotFoundError, UnreadableImageError
from gcsearch.web.guard import MOST_UPLOAD_BYTES
from gcsearch.web.jobs import Jobs
from gcsearch.web.routes import collections, images, jobs, likeness, models


def create_app(db: Database, collection: str) -> FastAPI:
    """The application, which must run behind a `Guard`. ``collection`` is the one it opens on."""
    app = FastAPIOffline(
        title="gcsearch",
        summary="What the pages of `gcsearch serve` call. Errors are plain text.",
        version=version("gcsearch"),
        redoc_url=None,
        max_body_size=MOST_UPLOAD_BYTES,
        exception_handlers={GcsearchError: _explain, RequestValidationError: _explain_parameters},
    )
    app.state.db = db
    app.state.collection = db.collection(collection).name
    app.state.jobs = Jobs()
    for routes in (collections, images, models, likeness, jobs):
        app.include_router(routes.router, prefix="/api")
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def _explain(request: Request, error: GcsearchError) -> PlainTextResponse:
    if isinstance(error, UnreadableImageError):
        return PlainTextResponse(f"Cannot read that picture: {error}.", 400)
    if isinstance(error, InputError):
        return PlainTextResponse(str(error), 400)
    return PlainTextResponse(str(error), 404 if isinstance(error, NotFoundError) else 503)


def _explain_parameters(request: Request, error: RequestValidationError) -> PlainTextResponse:
    causes = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
    return PlainTextResponse("\n".join(causes), 422)
