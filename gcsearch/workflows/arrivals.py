"""Read and describe the images that are offered to a collection."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from gcsearch.boosting.postings import Squeezed, squeeze
from gcsearch.db.segments import SEGMENT_IMAGES
from gcsearch.errors import InputError, WeightsError
from gcsearch.imaging.decode import Source, decode, encode, read_file
from gcsearch.imaging.folders import Found
from gcsearch.parallel import CORES, batched, map_ahead
from gcsearch.records.descriptors import Features
from gcsearch.records.labels import Label
from gcsearch.records.names import check_key, check_name
from gcsearch.records.patches import Patches
from gcsearch.records.results import Failure
from gcsearch.workflows.collections import Store

Labeller = Callable[[int, int], Sequence[Label]]
"""Gives an image's labels once its width and height are known."""

# Reading far ahead keeps the cores busy while a segment is written. Offers that come one by one
# may each hold a whole photo, so few of those are taken at a time.
_AHEAD_IN_LIST = SEGMENT_IMAGES
_AHEAD_IN_STREAM = 4 * CORES


@dataclass(frozen=True)
class Offer:
    """An image to add. Without a key, its content names it."""

    key: str | None
    source: Found | Source
    labeller: Labeller = lambda width, height: ()
    from_table: bool = False


@dataclass(frozen=True)
class Arrival:
    """An image ready to store. ``jpeg`` is None where the same content is stored already."""

    key: str
    digest: bytes
    width: int
    height: int
    blank: bool
    file: Found | None
    labels: Sequence[Label]
    jpeg: bytes | None
    replaces: bool
    patches: Patches | None = None


Described = tuple[Arrival, Squeezed | None]


def digest_of(content: bytes) -> bytes:
    """What makes two images the same image."""
    return hashlib.sha256(content).digest()


def failure_of(key: str | None, source: object, error: InputError) -> Failure:
    """Without a key, the source's type names it."""
    return Failure(key or f"<{type(source).__name__}>", str(error))


def arrivals(store: Store, offers: Iterable[Offer | Failure]) -> Iterator[Described | Failure]:
    """Describe the offers on all cores, in order, apart from those that are stored already."""
    features = store.features

    def arrive(pair: tuple[Offer | Failure, Any]) -> Described | Failure:
        offer, stored = pair
        if isinstance(offer, Failure):
            return offer
        try:
            return _describe(offer, stored, features)
        except InputError as error:
            return failure_of(offer.key, offer.source, error)
        except Exception as error:
            if not offer.from_table or isinstance(error, WeightsError):
                raise
            # Nobody is there to take the image out of a worker's way.
            return Failure(str(offer.key), f"could not be described ({error!r})")

    ahead = _AHEAD_IN_LIST if isinstance(offers, Sized) else _AHEAD_IN_STREAM
    with closing(
        map_ahead(arrive, _beside_stored(store, batched(offers, ahead)), ahead)
    ) as described:
        yield from described


def _beside_stored(
    store: Store, batches: Iterable[list[Offer | Failure]]
) -> Iterator[tuple[Offer | Failure, Any]]:
    for batch in batches:
        with store.connector.transaction() as tx:
            keys = [offer.key for offer in batch if offer.key]
            stored = {
                row.key: row for row in tx.rows("images.by_keys", collection=store.id, keys=keys)
            }
        for offer in batch:
            yield offer, stored.get(offer.key)


def _describe(offer: Offer, stored: Any, features: Features) -> Described:
    def arrival(key: str, digest: bytes, size: Any, blank: bool, jpeg: bytes | None) -> Arrival:
        labels = [
            replace(label, name=check_name("label", label.name))
            for label in offer.labeller(size.width, size.height)
        ]
        return Arrival(
            check_key(key), digest, size.width, size.height, blank, file, labels, jpeg, bool(stored)
        )

    def unchanged() -> Described:
        return arrival(stored.key, stored.digest, stored, stored.blank, None), None

    file = offer.source if isinstance(offer.source, Found) else None
    if file and stored and is_untouched(file, stored):
        return unchanged()
    source = read_file(offer.source.path) if isinstance(offer.source, Found) else offer.source
    digest = digest_of(source) if isinstance(source, bytes) else None
    if stored and stored.digest == digest:
        return unchanged()
    if stored and stored.attached and not offer.from_table:
        raise InputError("this key follows a row of the attached table: change the image there")
    picture = decode(source, features.working_area)
    digest = digest or digest_of(
        b"%d %d " % (picture.width, picture.height) + picture.pixels.tobytes()
    )
    constellation = features.describe(picture.pixels)
    blank = not any(constellation.points)
    key = offer.key or digest.hex()
    image = arrival(key, digest, picture, blank, encode(picture.pixels))
    return replace(image, patches=constellation.patches), squeeze(constellation, features.levels)


def is_untouched(file: Found, stored: Any) -> bool:
    """Whether a stored image was read from this very file, as it is now."""
    known = stored.path, stored.file_size, stored.file_mtime_ns
    return known == (os.fsencode(file.path), file.size, file.mtime_ns)
