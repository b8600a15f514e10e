"""Follow a table of the application's own."""

from collections.abc import Iterable

from gcsearch.api.handle import Handle
from gcsearch.records.attachments import Attachment, Backlog
from gcsearch.records.names import AnyPath, absolute, check_name, several
from gcsearch.records.results import Removal
from gcsearch.workflows import attaching


class Attachments(Handle):
    def attach(
        self,
        table: str,
        *,
        key: str,
        image: str,
        label: str | None = None,
        folders: AnyPath | Iterable[AnyPath] = (),
    ) -> Attachment:
        """Queue a table's rows, and from now on its changes, for `Database.work` to index.

        Attaching it again changes the columns or folders, and has every row read anew.

        Parameters
        ----------
        table
            ``name`` or ``schema.name``. Like the columns, plain text without SQL's quotes.
        key
            A unique text, integer or uuid column.
        image
            A bytea column, or a text column of paths or of values for the worker's loader.
        label
            A column that names what each image holds; an array for several things.
        folders
            The only places that paths may lead to. Relative paths start from them.
        """
        names = {"table": table, "key": key, "image": image, "label": label}
        for part, name in names.items():
            if name is not None:
                check_name(f"{part} name", name)  # PostgreSQL matches its own as they are spelt.
        paths = [absolute(folder) for folder in several(folders)]
        return attaching.attach(self._connector, self.name, paths, **names)

    def detach(self, *, dry_run: bool = False) -> Removal:
        """Leave the table as it was before, and remove its images and their labels. Models stay."""
        return attaching.detach(self._open(), dry_run)

    def backlog(self) -> Backlog:
        """What the worker has yet to do, and what it could not."""
        with self._connector.transaction() as tx:
            return attaching.backlog_in(tx, self.name)
