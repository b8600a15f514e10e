"""A named set of images, with its labels and models."""

from gcsearch.api.evaluation import Evaluations
from gcsearch.api.images import Images
from gcsearch.api.labels import Labels
from gcsearch.api.objects import Objects
from gcsearch.records.results import Failure, Status
from gcsearch.workflows.collections import ensure_store


class Collection(Evaluations, Images, Labels, Objects):
    """Get one from `Database.collection`. The first `add` or `init` creates it."""

    def init(self, features: str | None = None) -> Status:
        """Create the collection with the given features, which it keeps for life."""
        ensure_store(self._connector, self.name, features)
        return self.status()

    def status(self) -> Status:
        """Counts of what the collection holds, and the images that could not be added."""
        store = self._open()
        with self._connector.transaction() as tx:
            return Status(
                self.name,
                store.features_name,
                **tx.row("collections.counts", collection=store.id)._asdict(),
                labels=dict(tx.rows("labels.counts", collection=store.id)),
                failures=[Failure(*row) for row in tx.rows("images.failures", collection=store.id)],
            )
