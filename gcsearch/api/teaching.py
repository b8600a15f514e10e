"""Correct a model, and choose where to cut its ranking."""

from collections.abc import Sequence
from dataclasses import replace

from gcsearch.api.handle import Handle
from gcsearch.api.objects import check_range
from gcsearch.errors import InputError
from gcsearch.records.browsing import Tally
from gcsearch.records.labels import Label
from gcsearch.records.names import check_key, check_name
from gcsearch.records.results import Hit

HISTOGRAM_BINS = 50


class Teaching(Handle):
    def unsure(self, name: str, limit: int = 20) -> list[Hit]:
        """The images not yet labelled for a model that score nearest to its threshold."""
        from gcsearch.workflows.teaching import unsure

        check_range("limit", limit, 0)
        return unsure(self._open(), check_name("model name", name), limit)

    def relabel(self, key: object, name: str, labels: Sequence[Label]) -> list[Label]:
        """Replace all that one image's labels say of an object, and return what they said.

        Passing that back undoes the change. An empty list takes the label off.
        """
        from gcsearch.workflows.teaching import relabel

        name = check_name("label", name)
        given = [replace(label, name=check_name("label", label.name)) for label in labels]
        if any(label.name != name for label in given):
            raise InputError(f"Each of these labels must be named {name!r}.")
        if not all(label.present for label in given) and given != [Label(name, None, False)]:
            raise InputError("An image without the object has one such label, and no box.")
        return relabel(self._open(), check_key(key), name, given)

    def tallies(self) -> list[Tally]:
        """How many images have each label, by name."""
        store = self._open()
        with self._connector.transaction() as tx:
            return [Tally(*row) for row in tx.rows("browsing.tallies", collection=store.id)]

    def count(self, name: str, min_score: float) -> int:
        """How many images reach a score."""
        model = check_name("model name", name)
        with self._connector.transaction() as tx:
            return int(
                tx.value("browsing.count", collection=self.name, model=model, min_score=min_score)
            )

    def histogram(self, name: str) -> list[int]:
        """How many images score in each fiftieth of 0..1."""
        model = check_name("model name", name)
        with self._connector.transaction() as tx:
            rows = tx.rows(
                "browsing.histogram", collection=self.name, model=model, bins=HISTOGRAM_BINS
            )
        counts = dict(rows)
        return [counts.get(at, 0) for at in range(HISTOGRAM_BINS)]

    def search_sql(self, name: str, min_score: float | None = None) -> str:
        """A query for an application: the images that reach a score, or the model's threshold."""
        from gcsearch.workflows.teaching import application_query

        return application_query(self.name, check_name("model name", name), min_score)
