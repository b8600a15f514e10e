"""The parameters and results that routes share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Body, Depends, Path, Query, Request

from gcsearch.api.collection import Collection
from gcsearch.api.database import Database
from gcsearch.records.browsing import StoredImage
from gcsearch.records.labels import Box
from gcsearch.records.results import Hit
from gcsearch.web.jobs import Jobs


async def _database(request: Request) -> Database:
    db: Database = request.app.state.db
    return db


async def _jobs(request: Request) -> Jobs:
    jobs: Jobs = request.app.state.jobs
    return jobs


Db = Annotated[Database, Depends(_database)]
Background = Annotated[Jobs, Depends(_jobs)]


async def _collection(
    request: Request,
    db: Db,
    collection: Annotated[str | None, Query(description="Default: the server's.")] = None,
) -> Collection:
    return db.collection(collection or request.app.state.collection)


Images = Annotated[Collection, Depends(_collection)]
ImageId = Annotated[int, Path(ge=0, lt=2**63)]
# Names go in the query, since a path cannot hold every name: "..", for one.
Name = Annotated[str, Query(description="Of the object, which is that of its label and model.")]
Limit = Annotated[int, Query(ge=1, le=500)]
Upload = Annotated[bytes, Body(media_type="application/octet-stream", description="An image file.")]


@dataclass(frozen=True)
class Ranked:
    """A hit, with what it takes to show it."""

    image: StoredImage
    score: float
    box: Box
    match: bool


def ranked(images: Collection, hits: Sequence[Hit]) -> list[Ranked]:
    stored = images.images(hit.key for hit in hits)
    return [Ranked(stored[h.key], h.score, h.box, h.match) for h in hits if h.key in stored]
