"""Add, sync and remove images."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gcsearch.api.handle import Handle
from gcsearch.errors import InputError
from gcsearch.records.labels import Region
from gcsearch.records.names import AnyPath, absolute, check_name, several
from gcsearch.records.results import AddReport, Progress, Removal, SyncReport, no_progress
from gcsearch.workflows import removal
from gcsearch.workflows.collections import ensure_store


class Images(Handle):
    def add(
        self,
        images: Any = (),
        *,
        key: object = None,
        label: str | None = None,
        box: Sequence[float] | None = None,
        label_from_folder: bool = False,
        annotations: AnyPath | None = None,
        manifest: AnyPath | None = None,
        progress: Progress = no_progress,
    ) -> AddReport:
        """Index images, which are searchable at once. Unreadable ones are skipped and reported.

        Parameters
        ----------
        images
            A file or folder, bytes, an open binary file, a PIL image or an RGB array; an iterable
            of those; or a mapping from keys to them.
        key
            Your own id for a single image. The default is a file's absolute path, and otherwise
            a hash of the content. Adding under a stored key replaces that image.
        label, box
            The object that all the images hold and, optionally, its (x, y, width, height).
        label_from_folder
            Label each file with the name of the folder that it lies in.
        annotations
            A COCO, Pascal VOC, YOLO, LabelMe or mask file, or a folder of them.
        manifest
            A CSV or JSON Lines file that lists further images, with keys, labels and boxes.
        """
        from gcsearch.workflows import adding

        if label is not None and label_from_folder:
            raise InputError("Give either a label or label_from_folder, not both.")
        if box is not None and label is None and not label_from_folder:
            raise InputError("A box needs a label that says what is in it.")
        if manifest is not None and annotations is not None:
            raise InputError("Add the manifest first, and then label from the annotations.")
        labelling = adding.Labelling(
            None if label is None else check_name("label", label),
            None if box is None else Region.from_box(box),
            label_from_folder,
            None if annotations is None else Path(absolute(annotations)),
        )
        get_store = partial(ensure_store, self._connector, self.name)
        keyed, report = _keyed(images, key), AddReport()
        if manifest is not None:
            report = adding.add_manifest(get_store, Path(absolute(manifest)), labelling, progress)
        return report + adding.add(get_store, keyed, labelling, progress)

    def sync(
        self,
        folders: AnyPath | Iterable[AnyPath] = (),
        *,
        prune: bool = False,
        dry_run: bool = False,
        progress: Progress = no_progress,
    ) -> SyncReport:
        """Add new files, reread changed ones and follow moved ones, in all or the given folders.

        Images whose files were deleted are reported, and removed only with ``prune``.
        """
        from gcsearch.workflows.syncing import sync

        paths = [absolute(folder) for folder in several(folders)]
        return sync(self._open(), paths, prune, dry_run, progress)

    def remove(self, images: object, *, dry_run: bool = False) -> Removal:
        """Remove images, with their labels, by key, path or folder. No file is touched."""
        return removal.remove(self._open(), list(several(images)), dry_run)

    def key_of(self, image: object) -> str:
        """The key of the one stored image that has this key or path."""
        store = self._open()
        with self._connector.transaction() as tx:
            rows = removal.resolve(tx, store, [image])
        if len(rows) > 1:
            raise InputError(f"{str(image)!r} stands for {len(rows)} images: name one by its key.")
        return str(rows[0].key)


def _keyed(images: Any, key: object) -> Iterable[tuple[object, Any]]:
    if key is not None:
        return [(key, images)]
    if isinstance(images, Mapping):
        # Keys are stored as text, so 1 and "1" are the same.
        for text, times in Counter(map(str, images)).most_common(1):
            if times > 1:
                raise InputError(f"The key {text!r} is given twice: give each image its own.")
        return images.items()
    # An array is iterable too, but is one image. Its type is asked, or a PIL image would decode.
    listed = [images] if hasattr(type(images), "__array_interface__") else several(images)
    return ((None, image) for image in listed)
