"""Browse, upload and label images."""

import hashlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict

from gcsearch.api.collection import Collection
from gcsearch.errors import UnreadableImageError
from gcsearch.records.browsing import StoredImage
from gcsearch.records.labels import Label
from gcsearch.web.reports import data_url
from gcsearch.web.routes.shared import ImageId, Images, Limit, Name, Upload

router = APIRouter(tags=["images"])


@dataclass(frozen=True)
class Shown:
    """An upright picture as a ``data:`` URL, and the size of its original."""

    url: str
    width: int
    height: int


@dataclass(frozen=True)
class Uploaded:
    """``added`` is false if the same file was uploaded before."""

    image: StoredImage
    added: bool


class Labelling(BaseModel):
    """One label for each region, or one without a region, or none to take the label off."""

    model_config = ConfigDict(allow_inf_nan=False)

    labels: list[Label]


@dataclass(frozen=True)
class Relabelled:
    """Sending ``before`` back undoes the change."""

    image: StoredImage
    before: list[Label]


@router.get("/images")
def browse(
    images: Images,
    limit: Limit = 60,
    after: Annotated[int, Query(description="The previous page's last id.")] = 0,
    containing: Annotated[str, Query(description="Part of the key.")] = "",
    label: str | None = None,
    present: bool | None = None,
) -> list[StoredImage]:
    return images.browse(limit, after=after, containing=containing, label=label, present=present)


@router.post("/images")
def upload(images: Images, content: Upload, filename: str = "picture") -> Uploaded:
    """Add a picture. Its key holds a hash, so that it never replaces another of the same name."""
    key = f"uploads/{hashlib.sha256(content).hexdigest()[:16]}/{filename}"
    report = images.add(content, key=key)
    if report.failures:
        raise UnreadableImageError(report.failures[0].cause)
    return Uploaded(images.images([key])[key], added=report.added > 0)


@router.post("/previews")
def preview(content: Upload) -> Shown:
    """A picture as gcsearch sees it. Stores nothing."""
    seen = Collection.preview(content)
    return Shown(data_url(seen.jpeg), seen.width, seen.height)


@router.get("/images/{image_id}")
def image(images: Images, image_id: ImageId) -> StoredImage:
    return images.image(image_id)


@router.delete("/images/{image_id}")
def remove(images: Images, image_id: ImageId) -> None:
    """Remove an image and its labels from the collection. No file is touched."""
    images.remove(images.image(image_id).key)


@router.get("/images/{image_id}/picture", response_class=Response)
def picture(images: Images, image_id: ImageId, large: bool = False) -> Response:
    """A JPEG that browsers keep for an hour: add the image's revision to the query."""
    headers = {"Cache-Control": "private, max-age=3600"}
    return Response(images.picture(image_id, large=large), headers=headers, media_type="image/jpeg")


@router.put("/images/{image_id}/labels")
def relabel(images: Images, image_id: ImageId, name: Name, given: Labelling) -> Relabelled:
    """Replace all that the image's labels say of one object."""
    before = images.relabel(images.image(image_id).key, name, given.labels)
    return Relabelled(images.image(image_id), before)
