"""Say what stored images hold."""

from collections.abc import Sequence
from pathlib import Path

from gcsearch.api.handle import Handle
from gcsearch.db import labels
from gcsearch.errors import InputError
from gcsearch.records.labels import Label, Region
from gcsearch.records.names import AnyPath, absolute, check_name, several
from gcsearch.records.results import LabelReport
from gcsearch.workflows.removal import resolve


class Labels(Handle):
    def label(
        self,
        images: object,
        name: str,
        *,
        box: Sequence[float] | None = None,
        regions: Sequence[Region] = (),
        present: bool = True,
    ) -> int:
        """Say that images, named by key, path or folder, hold an object. Returns their number.

        A ``box`` of (x, y, width, height), or ``regions``, replaces what was marked before.
        ``present=False`` marks a hit as wrong: the next training takes it as a negative.
        A row of the attached table that is still queued gets the label when the worker reads it.
        """
        from gcsearch.workflows.labelling import label

        marked = [*regions] if box is None else [*regions, Region.from_box(box)]
        if marked and not present:
            raise InputError("An image without the object cannot have a box around it.")
        name = check_name("label", name)
        given = [Label(name, region) for region in marked] or [Label(name, None, present)]
        return label(self._open(), list(several(images)), given)

    def unlabel(self, images: object, name: str) -> int:
        """Take a label, present or absent, off images. Returns how many had it or are queued."""
        from gcsearch.workflows.labelling import unlabel

        return unlabel(self._open(), list(several(images)), check_name("label", name))

    def annotate(self, annotations: AnyPath, *, label: str | None = None) -> LabelReport:
        """Label stored images from COCO, Pascal VOC, YOLO, LabelMe or mask files.

        ``label`` names the object where the files do not, as with black-and-white masks.
        """
        from gcsearch.workflows.labelling import annotate

        return annotate(self._open(), Path(absolute(annotations)), label)

    def labels(self, images: object = None) -> dict[str, list[Label]]:
        """The labels of the given images, or of all, by key: one `Label` for each region."""
        store = self._open()
        with self._connector.transaction() as tx:
            rows = None if images is None else resolve(tx, store, several(images))
            return labels.read(tx, store.id, None if rows is None else [row.key for row in rows])
