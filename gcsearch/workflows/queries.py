"""The image that others are compared with."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gcsearch.db.distances import read_patches
from gcsearch.errors import InputError, NotFoundError, UnreadableImageError
from gcsearch.imaging.decode import decode, encode
from gcsearch.records.descriptors import Picture, Pixels
from gcsearch.records.labels import Box
from gcsearch.records.names import absolute, is_path
from gcsearch.records.patches import Patches
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import describe_jpeg, patch_features
from gcsearch.workflows.pictures import stored_pixels


@dataclass(frozen=True)
class Query:
    """An image's patches and, if it is a stored one, its id."""

    patches: Patches
    image_id: int | None = None


def outside_query(store: Store, image: Any, box: Box | None) -> Query:
    """A file, bytes, a PIL image or an array, or a box within it."""
    picture = outside_picture(image, store.features.working_area)
    if box is None:
        return Query(described(store, picture.pixels))
    # Decode again, finely enough for the box to fill a working-size image of its own.
    share = min(1, box.width / picture.width) * min(1, box.height / picture.height)
    finer = outside_picture(image, math.ceil(store.features.working_area / max(share, 1e-3)))
    return Query(described(store, _cropped(finer, box)))


def stored_query(store: Store, key: str, box: Box | None) -> Query:
    """A stored image, or a box within its working-size copy."""
    if box is not None:
        image_id, picture = stored_picture(store, key)
        return Query(described(store, _cropped(picture, box)), image_id)
    with store.connector.transaction() as tx:
        image_id = tx.row("distances.image", collection=store.name, key=key).id
        found, patches = read_patches(tx, patch_features(store), [image_id])
    if not len(found):
        raise NotFoundError(f"Image {key!r} changed while gcsearch read it: try again.")
    return Query(Patches(patches.features[0], patches.embedding[0]), image_id)


def outside_picture(image: Any, area: int) -> Picture:
    """Decode an image, and name its file if that fails."""
    if not is_path(image):
        return decode(image, area)
    try:
        return decode(Path(absolute(image)), area)
    except UnreadableImageError as error:
        raise InputError(f"Cannot read {absolute(image)!r}: {error}.") from error


def stored_picture(store: Store, key: str) -> tuple[int, Picture]:
    """A stored image's id and working-size copy."""
    with store.connector.transaction() as tx:
        image = tx.row("distances.image", collection=store.name, key=key)
        pixels = stored_pixels(tx, [image.id])
    if not pixels:
        raise NotFoundError(f"Image {key!r} changed while gcsearch read it: try again.")
    return image.id, Picture(pixels[image.id], image.width, image.height)


def described(store: Store, pixels: Pixels) -> Patches:
    """As a stored image is described, so that a copy of one lies at a distance of zero."""
    if store.network:
        return patch_features(store).describe(pixels)
    return describe_jpeg(patch_features(store), encode(pixels))


def _cropped(picture: Picture, box: Box) -> Pixels:
    x, y, width, height = box
    if x >= picture.width or y >= picture.height or x + width <= 0 or y + height <= 0:
        raise InputError(
            f"The box ({x:g}, {y:g}, {width:g}, {height:g}) lies outside the {picture.width} x "
            f"{picture.height} image. Boxes are x, y, width and height in the image's pixels."
        )

    def span(start: float, length: float, original: int, pixels: int) -> slice:
        first = min(int(max(start, 0) * pixels / original), pixels - 1)
        return slice(
            first, max(math.ceil(min(start + length, original) * pixels / original), first + 1)
        )

    down, across = picture.pixels.shape[:2]
    return picture.pixels[
        span(y, height, picture.height, down), span(x, width, picture.width, across)
    ]
