"""Create, inspect, mend and drop a collection, and move its models."""

from pathlib import Path

from gcsearch.api.objects import Objects
from gcsearch.records.names import AnyPath, absolute, check_name
from gcsearch.records.network import NetworkChoices, NetworkSettings
from gcsearch.records.results import Failure, ModelSummary, Progress, no_progress
from gcsearch.records.upkeep import Checkup, Compaction, Sizes, Status
from gcsearch.workflows.attaching import attachment_in, backlog_in
from gcsearch.workflows.collections import ensure_store
from gcsearch.workflows.saving import output_path
from gcsearch.workflows.shrinking import shrink_files


class Upkeep(Objects):
    def init(
        self,
        features: str | None = None,
        *,
        weights: AnyPath | None = None,
        resolution: int | None = None,
    ) -> Status:
        """Create the collection with the given features, which it keeps for life.

        The neural features take ``weights``, a model on the Hugging Face hub or a folder, and a
        ``resolution``. Call it again to say where the same weights are now.
        """
        choices = NetworkChoices.of(weights, resolution)
        ensure_store(self._connector, self.name, features, choices)
        return self.status()

    def status(self) -> Status:
        """Counts, sizes, and the images that could not be added. The collection need not exist."""
        with self._connector.transaction() as tx:
            found = tx.row("collections.find", name=self.name)
            its = {"collection": found and found.id}
            return Status(
                self.name,
                found and found.features,
                found and found.network and NetworkSettings(**found.network),
                **tx.row("upkeep.counts", **its)._asdict(),
                sizes=Sizes(
                    **tx.row("upkeep.sizes", **its)._asdict(), on_disk=tx.value("upkeep.on_disk")
                ),
                labels=dict(tx.rows("labels.counts", **its)),
                failures=[Failure(*row) for row in tx.rows("images.failures", **its)],
                collections=tx.column("collections.names"),
                attachment=found and attachment_in(tx, found.id),
                backlog=found and backlog_in(tx, self.name),
            )

    def check(self, *, repair: bool = False, progress: Progress = no_progress) -> Checkup:
        """Verify every image's picture, postings and scores.

        ``repair`` rebuilds postings from the stored pictures, and scores from the postings.
        """
        from gcsearch.workflows.repairing import check

        return check(self._open(), repair, progress)

    def compact(self, *, shrink: bool = True, progress: Progress = no_progress) -> Compaction:
        """Drop the postings of removed images, and merge segments.

        ``shrink`` then returns the space to the file system. Adds, scans and training wait for
        that; searches do not. Without it, PostgreSQL keeps the space for later images.
        """
        from gcsearch.workflows.compacting import compact

        return compact(self._open(), shrink, progress)

    def drop(self, *, shrink: bool = True) -> None:
        """Delete the collection with its images, labels and models. No file is touched.

        ``shrink`` is as in `compact`, but is left out inside a transaction of yours.
        """
        store = self._open()
        # Apart from the long deletion, for all of which an attached table would stay locked.
        with self._connector.transaction() as tx:
            tx.run("attachments.detach", collection=store.id)
        with self._connector.transaction() as tx:
            tx.run("collections.delete", collection=store.id)
        if shrink and self._connector.commits:
            shrink_files(self._connector)

    def drop_model(self, name: str) -> None:
        """Delete a model and its scores. The labels that it learned from stay."""
        store, name = self._open(), check_name("model name", name)
        with self._connector.transaction() as tx:
            tx.run("models.lock_name", collection=store.id, name=name)
            tx.run("models.require", collection=self.name, name=name)
            tx.run("models.retire", collection=store.id, name=name)
        with self._connector.transaction() as tx:
            tx.run("models.delete_retired", collection=store.id)

    def export_model(self, name: str, path: AnyPath) -> None:
        """Write a model to a JSON file."""
        from gcsearch.workflows.exchanging import export_model

        export_model(self._open(), check_name("model name", name), output_path(path, [".json"]))

    def import_model(
        self,
        path: AnyPath,
        name: str | None = None,
        *,
        replace: bool = False,
        progress: Progress = no_progress,
    ) -> ModelSummary:
        """Read a model from `export_model`'s file, and score the collection with it."""
        from gcsearch.workflows.exchanging import import_model

        file = Path(absolute(path))
        imported = import_model(self._connector, self.name, file, name, replace, progress)
        return self._summaries(imported)[0]
