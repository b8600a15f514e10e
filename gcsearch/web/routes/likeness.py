"""Similar images, their class, and the weights behind both."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query

from gcsearch.api.collection import Collection
from gcsearch.errors import NotFoundError
from gcsearch.records.browsing import StoredImage
from gcsearch.records.likeness import Comparison, Neighbour
from gcsearch.records.results import Progress
from gcsearch.web.jobs import Job
from gcsearch.web.routes.shared import Background, ImageId, Images, Limit, Upload

router = APIRouter(prefix="/likeness", tags=["likeness"])


@dataclass(frozen=True)
class Near:
    """A neighbour, with what it takes to show it."""

    image: StoredImage
    distance: float


@dataclass(frozen=True)
class Prediction:
    """The likeliest label, and the images behind it."""

    label: str
    confidence: float
    voters: list[Near]


@dataclass(frozen=True)
class Likeness:
    """There is no ``prediction`` while no other image is labelled."""

    nearest: list[Near]
    prediction: Prediction | None


def _subject(
    images: Images,
    content: Upload = b"",
    stored: Annotated[int | None, Query(ge=0, lt=2**63, description="An id, for no file.")] = None,
) -> dict[str, Any]:
    return {"image": content or None, "key": None if stored is None else images.image(stored).key}


Subject = Annotated[dict[str, Any], Depends(_subject)]


@router.post("/neighbours", status_code=202)
def neighbours(
    images: Images,
    jobs: Background,
    subject: Subject,
    box: Annotated[list[float] | None, Query(description="x, y, width and height.")] = None,
    limit: Limit = 30,
) -> Job:
    """The result has the nearest images and the predicted class. The file is not stored.

    This is a job because a collection's first one describes all of its images.
    """

    def work(progress: Progress) -> Likeness:
        nearest = _near(images, images.similar(**subject, limit=limit, box=box, progress=progress))
        with suppress(NotFoundError):
            vote = images.classify(**subject, box=box)
            voters = _near(images, vote.neighbours)
            return Likeness(nearest, Prediction(vote.label, vote.confidence, voters))
        return Likeness(nearest, None)

    return jobs.start(work)


@router.post("/comparisons/{image_id}")
def compare(images: Images, image_id: ImageId, subject: Subject) -> Comparison:
    """A stored image's features, with their weights and their matches in another image."""
    return images.compare(images.image(image_id).key, **subject)


@router.post("/training", status_code=202)
def train_distances(images: Images, jobs: Background) -> Job:
    """Learn from the labels which features of each image matter."""
    return jobs.start(lambda progress: images.train_distances(progress=progress))


def _near(images: Collection, found: Sequence[Neighbour]) -> list[Near]:
    stored = images.images(one.key for one in found)
    return [Near(stored[one.key], one.distance) for one in found if one.key in stored]
