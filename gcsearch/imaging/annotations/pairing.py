"""Deciding which image each annotation is about, when the two have moved since."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gcsearch.imaging.annotations.annotated import Annotated
from gcsearch.imaging.folders import Problem
from gcsearch.imaging.text import as_path

Parts = tuple[str, ...]

_MAX_SPELLINGS = 8  # More namesakes than this are not a matter of letter case.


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
    """An annotation's hold on the images that it fits best.

    Attributes
    ----------
    strength
        How many last, then first, parts their paths share; then whether the name is exact.
    subject
        Equal for annotations that must be about one image.
    """

    annotated: Annotated
    images: list[str]
    strength: tuple[int, int, bool]
    subject: Parts


def pair(annotations: Sequence[Annotated], paths: Iterable[str]) -> Pairing:
    """Pair annotations with absolute image paths, in linear time.

    An annotation goes to the image whose path ends most like the stated one and, among equals,
    to the one nearest the annotation file. Letter case only breaks ties.
    """
    masks = {str(annotated.source) for annotated in annotations}
    index = _Index(path for path in paths if path not in masks)
    stated_folders = {_folder_of(annotated.image) for annotated in annotations}
    pairing = Pairing({}, [], [])
    claims: dict[str, list[_Claim]] = defaultdict(list)
    for annotated in annotations:
        attempts = (_claim(annotated, name, index, stated_folders) for name in _names(annotated))
        claim = next(filter(None, attempts), None)
        if claim is None:
            pairing.unmatched.append(annotated)
        elif len(claim.images) == 1:
            claims[claim.images[0]].append(claim)
        else:
            cause = f"could be {claim.images[0]} or {claim.images[1]}"
            pairing.ambiguous.append(_doubt(annotated, cause))
    for path, rivals in claims.items():
        strongest = max(claim.strength for claim in rivals)
        best = [claim for claim in rivals if claim.strength == strongest]
        pairing.unmatched.extend(claim.annotated for claim in rivals if claim.strength < strongest)
        if len({claim.subject for claim in best}) == 1:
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
        self.folder_names: set[str] = set()
        for path in dict.fromkeys(paths):
            self.folder_names.add(_folder_of(path))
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


def _names(annotated: Annotated) -> list[str]:
    """What the image may be called, likeliest first."""
    stated, stem = as_path(annotated.image).replace("\\", "/"), annotated.source.stem
    if not annotated.sidecar:
        return [stated]
    # Renaming an image and its sidecar leaves the old name inside.
    return [stated, stem] if _same_name(stated, stem) else [stem, stated]


def _claim(
    annotated: Annotated, name: str, index: _Index, stated_folders: set[str]
) -> _Claim | None:
    place = os.path.normpath(annotated.source.parent / name)
    wanted = _parts(place)
    (last, first), images = index.closest(wanted)
    if not images:
        return None
    # "cats/1.jpg" may have become "photos/1.jpg", but it is not "dogs/1.jpg": not while it is
    # still in its place, or while either folder is known on the other side.
    if last == 1 and _folder_of(name):
        is_known = _folder_of(name) in index.folder_names or _folder_of(images[0]) in stated_folders
        if is_known or (not annotated.sidecar and os.path.lexists(place)):
            return None
    exact = [path for path in images[:_MAX_SPELLINGS] if _same_name(path, wanted[-1])]
    if exact and len(images) <= _MAX_SPELLINGS:
        images = exact
    subject = (*wanted[:-2], wanted[-1]) if annotated.in_class_folder else wanted
    return _Claim(annotated, images, (last, first, bool(exact)), subject)


def _folder_of(path: str) -> str:
    """The name of the folder that a path says its file is in, if any."""
    return "".join(_parts(path)[-2:-1]).casefold().strip(".")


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
