"""What there is to look at."""

from dataclasses import dataclass

from fastapi import APIRouter

from gcsearch.records.browsing import Tally
from gcsearch.records.results import ModelSummary
from gcsearch.web.guard import MOST_UPLOAD_BYTES
from gcsearch.web.jobs import Job
from gcsearch.web.routes.shared import Background, Db, Images

router = APIRouter(tags=["collections"])


@dataclass(frozen=True)
class Overview:
    """A collection, which may not exist yet, and the names of those that do."""

    collection: str
    collections: list[str]
    images: int
    labels: list[Tally]
    models: list[ModelSummary]
    most_upload_bytes: int = MOST_UPLOAD_BYTES


@router.get("/overview")
def overview(db: Db, images: Images) -> Overview:
    names = db.collections()
    if images.name not in names:
        return Overview(images.name, names, 0, [], [])
    return Overview(images.name, names, images.status().images, images.tallies(), images.models())


@router.post("/demo", status_code=202)
def demo(db: Db, jobs: Background) -> Job:
    """Draw and index the demo's catalogue. The result is the name of its collection."""
    return jobs.start(lambda progress: db.demo(progress=progress).collection)
