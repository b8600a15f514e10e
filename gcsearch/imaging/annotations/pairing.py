"""Deciding which image each annotation is about, when the two have moved since."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.folders import Problem

Parts = tuple[str, ...]


@dataclass(frozen=True)
class Pairing:
    """Where each annotation went.

    Attributes
    ----------
    by_path
        The annotations of each image that has any.
    unmatched
        Those about none of the images.
    ambiguous
        Those that fit several images, or that fit one as well as a rival: file and cause.
    """

    by_path: dict[str, list[Annotated]]
    unmatched: list[Annotated]
    ambiguous: list[Problem]


class _Claim(NamedTuple):
    """An annotation's hold on an image: how many last, then first, parts their paths share."""

    strength: tuple[int, int]
    wanted: Parts
    annotated: Annotated


def pair(annotations: Sequence[Annotated], paths: Iterable[str]) -> Pairing:
    """Pair annotations with absolute image paths, in linear time.

    An annotation goes to the image whose path ends most like the stated one and, among equals,
    to the one nearest the annotation file. Letter case only breaks ties.
    """
    masks = {str(annotated.source) for annotated in annotations}
    index = _Index(path for path in paths if path not in masks)
    pairing = Pairing({}, [], [])
    claims: dict[str, list[_Claim]] = defaultdict(list)
    for annotated in annotations:
        claim, images = _claim(annotated, index)
        if len(images) == 1:
            claims[images[0]].append(claim)
        elif images:
            pairing.ambiguous.append(_doubt(annotated, f"could be {images[0]} or {images[1]}"))
        else:
            pairing.unmatched.append(annotated)
    for path, rivals in claims.items():
        strongest = max(claim.strength for claim in rivals)
        best = [claim for claim in rivals if claim.strength == strongest]
        pairing.unmatched.extend(claim.annotated for claim in rivals if claim.strength < strongest)
        if len({claim.wanted for claim in best}) == 1:
            pairing.by_path[path] = [claim.annotated for claim in best]
        else:
            cause = f"is one of {len(best)} annotated images that {path} could be"
            pairing.ambiguous.extend(_doubt(claim.annotated, cause) for claim in best)
    return pairing


class _Index:
    """Image paths by every ending, with and without the extension."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_ending: dict[Parts, list[str]] = defaultdict(list)
        self._by_start: dict[Parts, dict[Parts, list[str]]] = {}
        for path in dict.fromkeys(paths):
            *folders, name = _folded(_parts(path))
            for last in {name, posixpath.splitext(name)[0]}:
                for depth in range(len(folders) + 1):
                    self._by_ending[(*folders[depth:], last)].append(path)

    def closest(self, wanted: Parts) -> tuple[tuple[int, int], list[str]]:
        """The paths that share most last, then first, parts with ``wanted``, and how many."""
        folded = _folded(wanted)
        endings = (folded[depth:] for depth in range(len(folded)))
        ending = next((ending for ending in endings if ending in self._by_ending), None)
        if ending is None:
            return (0, 0), []
        by_start = self._starts(ending)
        shared = next(n for n in range(len(wanted), -1, -1) if wanted[:n] in by_start)
        return (len(ending), shared), by_start[wanted[:shared]]

    def _starts(self, ending: Parts) -> dict[Parts, list[str]]:
        paths = self._by_ending[ending]
        if ending in self._by_start:
            return self._by_start[ending]
        by_start = defaultdict(list)
        for path in paths:
            parts = _parts(path)
            for length in range(len(parts) + 1):
                by_start[parts[:length]].append(path)
        if len(paths) > 1:
            self._by_start[ending] = by_start
        return by_start


def _claim(annotated: Annotated, index: _Index) -> tuple[_Claim, list[str]]:
    """The images that an annotation fits best, and how well."""
    names = [annotated.image.replace("\\", "/")]
    stem = annotated.source.stem
    if annotated.sidecar and stem != posixpath.splitext(posixpath.basename(names[0]))[0]:
        names.insert(0, stem)  # Renaming an image and its sidecar leaves the old name inside.
    for name in names:
        place = (annotated.folder or annotated.source.parent) / name
        wanted = _parts(os.path.normpath(place))
        strength, images = index.closest(wanted)
        # "cats/1.jpg" may have become "photos/1.jpg", but not while it is still there.
        if images and strength[0] < len(Path(name).parts) and ".." not in name and place.exists():
            images = []
        if images:
            break
    if 1 < len(images) <= 8:
        images = [path for path in images if _same_name(path, wanted[-1])] or images
    return _Claim(strength, wanted, annotated), images


def _same_name(path: str, name: str) -> bool:
    last = _parts(path)[-1]
    return name in (last, posixpath.splitext(last)[0])


def _doubt(annotated: Annotated, cause: str) -> Problem:
    fix = "state more of its path, or add one folder at a time"
    return Problem(str(annotated.source), f"{annotated.image!r} {cause}; {fix}")


def _parts(path: str) -> Parts:
    # macOS stores accents apart from their letters.
    return tuple(unicodedata.normalize("NFC", path).replace("\\", "/").split("/"))


def _folded(parts: Parts) -> Parts:
    return tuple(part.casefold() for part in parts)
