"""Turn what users hand to ``add`` into offers for the index."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from gcsearch.errors import InputError, UnreadableImageError
from gcsearch.imaging.annotations import Annotated, pair, read_annotations
from gcsearch.imaging.decode import snapshot
from gcsearch.imaging.folders import Found, Problem, is_image, key_for, walk
from gcsearch.imaging.manifest import read_manifest
from gcsearch.imaging.regions import clipped
from gcsearch.records.labels import Label, Region
from gcsearch.records.names import absolute, check_key, is_path
from gcsearch.records.results import AddReport, Failure, Progress
from gcsearch.workflows.arrivals import Labeller, Offer, failure_of
from gcsearch.workflows.collections import Store
from gcsearch.workflows.indexing import index
from gcsearch.workflows.syncing import Folder, folder_label, follow_moves, remember

Entry = Found | Problem

log = logging.getLogger("gcsearch")


@dataclass(frozen=True)
class Labelling:
    """Where the labels of the images in one ``add`` come from."""

    label: str | None = None
    region: Region | None = None
    from_folder: bool = False
    annotations: Path | None = None

    def labels_for(self, path: str | None) -> tuple[Label, ...]:
        name = folder_label(path) if self.from_folder and path else self.label
        return () if name is None else (Label(name, self.region),)


def add(
    get_store: Callable[[], Store],
    keyed: Iterable[tuple[object, Any]],
    labelling: Labelling,
    progress: Progress,
) -> AddReport:
    """Add (key or None, image) pairs. The collection is created only if there is an image."""
    roots: list[str] = []

    def offers() -> Iterable[Offer | Failure]:
        for key, image in keyed:
            if key is None and is_path(image):
                roots.append(absolute(image))
            elif is_path(image):
                yield _keyed_file(key, absolute(image), labelling.labels_for(absolute(image)))
            else:
                yield _in_memory(key, image, labelling.labels_for(None))

    singles = iter(offers())
    first = next(singles, None)
    if first is not None and labelling.annotations:
        raise InputError("Annotations go with files and folders that are added without keys.")
    report = AddReport()
    if first is not None:
        report = index(get_store(), chain([first], singles), progress)
    if roots:
        report += _add_roots(get_store, roots, labelling, progress)
    return report


def add_manifest(
    get_store: Callable[[], Store], manifest: Path, labelling: Labelling, progress: Progress
) -> AddReport:
    """Add the files that a manifest lists, with its keys and, where it has any, its labels."""
    offers = [
        _keyed_file(
            row.key or key_for(str(row.path)),
            str(row.path),
            row.labels or labelling.labels_for(str(row.path)),
        )
        for row in read_manifest(manifest, labelling.label)
    ]
    return index(get_store(), offers, progress)


def list_images(roots: Sequence[str]) -> list[Entry]:
    """What lies at or under each root. It is an error if that is no image at all."""
    entries = [
        entry
        for root in roots
        for entry in list(walk(Path(root))) or [Problem(root, "the folder holds no images")]
    ]
    if not entries:
        raise InputError("Name at least one image or folder.")
    if isinstance(entries[0], Problem) and not any(isinstance(entry, Found) for entry in entries):
        raise InputError(f"Found no image to read in {entries[0].path!r}: {entries[0].cause}.")
    return list(dict.fromkeys(entries))


def add_entries(
    store: Store,
    entries: Sequence[Entry],
    progress: Progress,
    labeller_for: Callable[[str], Labeller] = lambda path: lambda width, height: (),
) -> AddReport:
    """Add what `list_images` found, following the files that moved there."""
    moves = follow_moves(store, [entry for entry in entries if isinstance(entry, Found)])
    offers = [
        Offer(key_for(entry.path), entry, labeller_for(entry.path))
        if isinstance(entry, Found)
        else Failure(key_for(entry.path), entry.cause)
        for entry in entries
    ]
    report = index(store, offers, progress)
    counted = {offer.key for offer in offers} - {failure.key for failure in report.failures}
    return report + AddReport(moved=len(moves), unchanged=-sum(m.key in counted for m in moves))


def annotation_labeller(annotated: Sequence[Annotated], others: Sequence[Label] = ()) -> Labeller:
    """The labels of an image's annotations, and ``others``."""

    def labels(width: int, height: int) -> Sequence[Label]:
        marked = (label for one in annotated for label in one.labels_for(width, height))
        return clipped([*marked, *others], width, height)

    return labels


def pair_annotations(
    annotations: Sequence[Annotated], source: Path, paths: Iterable[str]
) -> tuple[dict[str, list[Annotated]], list[Failure]]:
    """Each image's annotations, and those that could belong to several images."""
    pairing = pair(annotations, paths)
    if not pairing.by_path:
        causes = [problem.cause for problem in pairing.ambiguous]
        causes += [f"it names {one.image!r}" for one in pairing.unmatched[:1]]
        detail = causes[0] if causes else "it holds none"
        raise InputError(f"No annotation in {str(source)!r} is about these images: {detail}.")
    if pairing.unmatched:
        count, first = len(pairing.unmatched), pairing.unmatched[0].image
        log.info("Annotated images that are not among these: %d, such as %r.", count, first)
    return pairing.by_path, [Failure(key_for(path), cause) for path, cause in pairing.ambiguous]


def _add_roots(
    get_store: Callable[[], Store], roots: list[str], labelling: Labelling, progress: Progress
) -> AddReport:
    entries = list_images(roots)
    by_path: dict[str, list[Annotated]] = {}
    doubts: list[Failure] = []
    masks: set[str] = set()
    if labelling.annotations:
        annotations = read_annotations(labelling.annotations, labelling.label)
        masks = {str(one.source) for one in annotations}
        entries = [entry for entry in entries if entry.path not in masks]
        paths = [entry.path for entry in entries]
        by_path, doubts = pair_annotations(annotations, labelling.annotations, paths)

    store = get_store()
    with store.connector.transaction() as tx:
        wrong = {(row.key, row.name) for row in tx.rows("files.marked_wrong", collection=store.id)}
    named = set(roots)

    def labeller_for(path: str) -> Labeller:
        annotated = by_path.get(path, ())
        # An empty mask or annotation says that the image holds nothing.
        if annotated and not any(one.labels for one in annotated):
            return annotation_labeller(annotated)
        # Adding a folder again does not undo the corrections made since.
        others = [
            label
            for label in labelling.labels_for(path)
            if path in named or (key_for(path), label.name) not in wrong
        ]
        return annotation_labeller(annotated, others)

    folders = [root for root in roots if Path(root).is_dir()]
    # A later sync would take masks among the images for images, so such folders are not noted.
    plain = [root for root in folders if not _holds_mask(root, masks)]
    remember(store, [Folder(root, labelling.label, labelling.from_folder) for root in plain])
    return add_entries(store, entries, progress, labeller_for) + AddReport(failures=doubts)


def _in_memory(given_key: object, image: object, labels: Sequence[Label]) -> Offer | Failure:
    """Takes the image at once: a generator may close or refill it before it is described."""
    key = None if given_key is None else check_key(given_key)
    try:
        return Offer(key, snapshot(image), partial(clipped, labels))
    except UnreadableImageError as error:
        return failure_of(key, image, error)


def _holds_mask(folder: str, sources: set[str]) -> bool:
    return any(is_image(source) and Path(source).is_relative_to(folder) for source in sources)


def _keyed_file(given_key: object, path: str, labels: Sequence[Label]) -> Offer | Failure:
    key = check_key(given_key)
    entry = Problem(path, "it is a folder") if Path(path).is_dir() else next(walk(Path(path)))
    if isinstance(entry, Problem):
        return Failure(
            key, entry.cause if key == key_for(path) else f"{key_for(path)}: {entry.cause}"
        )
    return Offer(key, entry, partial(clipped, labels))
