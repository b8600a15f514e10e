"""Train models, and read their rankings."""

import io
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from gcsearch.records.results import Location
from gcsearch.web.jobs import Job
from gcsearch.web.routes.shared import Background, ImageId, Images, Limit, Name, Ranked, ranked

router = APIRouter(prefix="/model", tags=["models"])

_BESIDE_THE_CUT = 3


@dataclass(frozen=True)
class Cut:
    """The images that reach a score: their number, their query, and those on either side."""

    count: int
    sql: str
    last_in: list[Ranked]
    first_out: list[Ranked]


@router.post("/training", status_code=202)
def train(images: Images, jobs: Background, name: Name) -> Job:
    """Learn the object from its labels. The old model answers until the new one is complete."""
    return jobs.start(lambda progress: images.train(name, progress=progress))


@router.post("/evaluation", status_code=202)
def evaluate(images: Images, jobs: Background, name: Name, assume_absent: bool = False) -> Job:
    """Cross-validate the object's labels. The result has the figures and the curve."""
    return jobs.start(
        lambda progress: replace(
            images.evaluate(name, assume_absent=assume_absent, progress=progress), ranking=[]
        )
    )


@router.get("/hits")
def hits(images: Images, name: Name, limit: Limit = 60, offset: int = 0) -> list[Ranked]:
    """A page of the ranking, best first."""
    return ranked(images, images.search(name, limit, offset=offset))


@router.get("/unsure")
def unsure(images: Images, name: Name, limit: Limit = 60) -> list[Ranked]:
    """The unmarked images that score nearest to the model's threshold."""
    return ranked(images, images.unsure(name, limit))


@router.get("/histogram")
def histogram(images: Images, name: Name) -> list[int]:
    """How many images score in each fiftieth of 0..1."""
    return images.histogram(name)


@router.get("/cut")
def cut(images: Images, name: Name, min_score: Annotated[float, Query(ge=0, le=1)]) -> Cut:
    count = images.count(name, min_score)
    before = min(count, _BESIDE_THE_CUT)
    near = ranked(images, images.search(name, before + _BESIDE_THE_CUT, offset=count - before))
    is_own = any(one.name == name and one.threshold == min_score for one in images.models())
    sql = images.search_sql(name, None if is_own else min_score)
    return Cut(count, sql, near[:before], near[before:])


@router.get("/compiled")
def compiled(images: Images, name: Name) -> str:
    """The query over the postings that the model compiles to."""
    return images.sql(name)


@router.get("/locations/{image_id}")
def locate(images: Images, name: Name, image_id: ImageId) -> list[Location]:
    """The objects in one image, best first, with their matched parts."""
    return images.locate(name, images.image(image_id).key)


@router.get("/explanations/{image_id}", response_class=Response)
def explain(images: Images, name: Name, image_id: ImageId) -> Response:
    """A JPEG of the image's contours, its matched parts, and the cells that the model tests."""
    drawn = io.BytesIO()
    images.draw(images.explain(name, images.image(image_id).key)).save(drawn, "JPEG", quality=92)
    return Response(drawn.getvalue(), media_type="image/jpeg")
