"""Bring a collection up to date with its files."""

import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gcsearch.errors import InputError
from gcsearch.imaging.folders import Found, Problem, key_for, path_for, walk
from gcsearch.records.labels import Label
from gcsearch.records.results import AddReport, Failure, Progress, SyncReport
from gcsearch.workflows.arrivals import Offer
from gcsearch.workflows.collections import Store
from gcsearch.workflows.indexing import index
from gcsearch.workflows.moves import Move, apply_moves, find_moves, overwritten_by
from gcsearch.workflows.removal import remove_ids


@dataclass(frozen=True)
class Folder:
    """A folder that was added, and how its files were labelled."""

    path: str
    label: str | None = None
    label_from_folder: bool = False

    def labels_for(self, file: str) -> tuple[Label, ...]:
        name = folder_label(file) if self.label_from_folder else self.label
        return () if name is None else (Label(name),)


def folder_label(file: str) -> str:
    """The label that a file takes from its folder."""
    return unicodedata.normalize("NFC", key_for(Path(file).parent.name))


@dataclass
class Survey:
    """How the files on disk differ from the stored images."""

    unchanged: list[str] = field(default_factory=list)
    new: list[Found] = field(default_factory=list)
    changed: dict[int, Found] = field(default_factory=dict)
    gone: dict[int, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def after(
        self, moves: Sequence[Move], overwritten: Sequence[int], is_wanted: Callable[[str], bool]
    ) -> "Survey":
        """What is left to do, among the wanted paths, once ``moves`` are applied."""
        settled = {*overwritten, *(move.id for move in moves)}
        reached = {move.file for move in moves}
        # A file that took the name of one that moved away is new.
        successors = dict.fromkeys(file for at, file in self.changed.items() if at in settled)
        return Survey(
            list(filter(is_wanted, self.unchanged)),
            [f for f in [*self.new, *successors] if f not in reached and is_wanted(f.path)],
            {at: f for at, f in self.changed.items() if at not in settled and is_wanted(f.path)},
            {at: path for at, path in self.gone.items() if at not in settled and is_wanted(path)},
            [problem for problem in self.problems if is_wanted(problem.path)],
        )


def survey(stored: Iterable[Any], walked: Iterable[Found | Problem]) -> Survey:
    """Compare rows of ``files.stored`` with a walk, and with the files that it did not reach."""
    result, on_disk = Survey(), {}
    for entry in walked:
        if isinstance(entry, Problem):
            result.problems.append(entry)
        else:
            on_disk[entry.path] = entry
    seen = set()
    for raw_path, size, mtime_ns, image in stored:
        path = os.fsdecode(raw_path)
        seen.add(path)
        file = on_disk.get(path) or next(walk(Path(path)), None)
        if not isinstance(file, Found) or file.path != path:
            result.gone[image] = path
        elif file.size == size and file.mtime_ns == mtime_ns:
            result.unchanged.append(path)
        else:
            result.changed[image] = file
    result.new = [file for path, file in on_disk.items() if path not in seen]
    return result


def remember(store: Store, folders: Iterable[Folder]) -> None:
    """Note folders, so that `sync` finds their new files."""
    with store.connector.transaction() as tx:
        for folder in folders:
            row = vars(folder) | {"path": os.fsencode(folder.path)}
            tx.run("files.remember_folder", collection=store.id, **row)


def follow_moves(store: Store, files: Sequence[Found]) -> list[Move]:
    """Follow the stored images that moved, from anywhere, to one of ``files``."""
    paths, sizes = [os.fsencode(file.path) for file in files], [file.size for file in files]
    with store.connector.transaction() as tx:
        stored = tx.rows("files.stored_like", collection=store.id, paths=paths, sizes=sizes)
    moves = _moves(store, survey(stored, files))
    apply_moves(store, moves)
    return moves


def sync(
    store: Store, paths: Sequence[str], prune: bool, dry_run: bool, progress: Progress
) -> SyncReport:
    """Reread what changed under ``paths``, or everywhere if there are none."""

    def is_wanted(path: str) -> bool:
        return not paths or any(_is_under(path, root) for root in paths)

    with store.connector.transaction() as tx:
        known = [
            Folder(os.fsdecode(row.path), row.label, row.label_from_folder)
            for row in tx.rows("files.folders", collection=store.id)
        ]
        stored = tx.rows("files.stored", collection=store.id)
    # Outside the paths too, as a file may have moved in from there, or out to there.
    roots = [*paths, *(folder.path for folder in known)]
    found = survey(stored, _walk_all(roots))
    folders = [path for path in paths if Path(path).is_dir()]
    for path in set(paths) - set(folders):
        if not any(_is_under(gone, path) for gone in found.gone.values()):
            raise InputError(f"There is no folder {path!r} to sync.")

    moves = _moves(store, found)
    overwritten = overwritten_by(store, moves)
    lost = [at for at, file in found.changed.items() if at in overwritten and is_wanted(file.path)]
    found = found.after(moves, overwritten, is_wanted)
    deleted, unreachable = _tell_apart(found.gone, roots)
    problems = dict([*found.problems, *unreachable])
    failures = [Failure(key_for(path), cause) for path, cause in problems.items()]
    done = AddReport(len(found.new), len(found.changed), failures=failures)
    if not dry_run:
        remember(store, map(Folder, folders))
        apply_moves(store, moves)
        _forget_failures(store, roots, is_wanted)
        done = index(store, [*failures, *_offers(store, found, known)], progress)
    done += AddReport(unchanged=len(found.unchanged), moved=len(moves))
    pruned = prune and not dry_run
    with store.connector.transaction() as tx:
        missing = remove_ids(tx, deleted + lost, dry_run=not pruned)
    return SyncReport(**vars(done), missing=missing, pruned=pruned)


def _walk_all(roots: Sequence[str]) -> Iterator[Found | Problem]:
    """A root within another is walked only if that walk passed it by, as it does a hidden one."""
    reached: set[str] = set()
    for root in sorted(set(roots)):
        if Path(root).is_dir() and not any(_is_under(folder, root) for folder in reached):
            for entry in walk(Path(root)):
                reached.add(entry.path.rpartition(os.sep)[0])
                yield entry


def _moves(store: Store, found: Survey) -> list[Move]:
    return find_moves(store, [*found.gone, *found.changed], [*found.new, *found.changed.values()])


def _offers(store: Store, found: Survey, known: list[Folder]) -> list[Offer]:
    """A new file is labelled as its folder's were. A changed one keeps its key and labels."""

    def offer(file: Found) -> Offer:
        labels = [
            label
            for folder in known
            if _is_under(file.path, folder.path)
            for label in folder.labels_for(file.path)
        ]
        return Offer(key_for(file.path), file, lambda width, height: labels)

    with store.connector.transaction() as tx:
        rows = tx.rows("files.identities", ids=list(found.changed))
    return [*map(offer, found.new), *(Offer(row.key, found.changed[row.id]) for row in rows)]


def _forget_failures(store: Store, roots: Sequence[str], is_wanted: Callable[[str], bool]) -> None:
    """Forget those of files that are gone, or about to be tried again."""

    def is_over(path: str) -> bool:
        return _is_absent(path) or any(_is_under(path, root) for root in roots)

    with store.connector.transaction() as tx:
        paths = map(path_for, tx.column("images.failures", collection=store.id))
        over = [key_for(p) for p in paths if Path(p).is_absolute() and is_wanted(p) and is_over(p)]
        tx.run("images.clear_failures", collection=store.id, keys=over)


def _tell_apart(gone: dict[int, str], roots: list[str]) -> tuple[list[int], list[Problem]]:
    """Which images' files were deleted, and which folders may merely be out of reach."""
    deleted, unreachable = [], {}
    listings: dict[Path, bool] = {}
    for image, path in gone.items():
        root = max((root for root in roots if _is_under(path, root)), key=len, default=None)
        folder = Path(path).parent
        while root and folder != Path(root) and not os.path.lexists(folder):
            folder = folder.parent
        if folder not in listings:
            listings[folder] = _has_entries(folder)
        if not listings[folder]:
            cause = "the folder is missing, empty or unreadable, so its images are kept"
            unreachable[folder] = Problem(str(folder), cause)
        elif _is_absent(path):
            deleted.append(image)
    return deleted, list(unreachable.values())


def _has_entries(folder: Path) -> bool:
    try:
        return any(not entry.name.startswith(".") for entry in folder.iterdir())
    except OSError:
        return False


def _is_absent(path: str) -> bool:
    """A dangling link, or a file that cannot be examined, is not known to be deleted."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def _is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
