"""Similar images and classification, by distances that are learned from the labels."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from gcsearch.api.handle import Handle
from gcsearch.api.objects import check_range
from gcsearch.errors import InputError
from gcsearch.records.labels import Region
from gcsearch.records.likeness import (
    Classification,
    Classifications,
    Comparison,
    DistanceEvaluation,
    DistanceTraining,
    Neighbour,
)
from gcsearch.records.names import AnyPath, absolute, check_key, is_path, several
from gcsearch.records.results import Progress, no_progress
from gcsearch.workflows.collections import Store
from gcsearch.workflows.saving import output_path, saving

if TYPE_CHECKING:
    from gcsearch.workflows.queries import Query


class Distances(Handle):
    def prepare_similar(self, *, progress: Progress = no_progress) -> int:
        """Describe the images by patches, now and at every later `add`, and count them.

        The other methods here do it when they must. SQL and read-only connections cannot.
        """
        from gcsearch.workflows.patching import prepare

        return prepare(self._open(), progress)

    def train_distances(self, *, progress: Progress = no_progress) -> DistanceTraining:
        """Learn, from the labels, which patches of each image matter.

        The old weights stay in force until the new ones replace them all at once.
        """
        from gcsearch.workflows.weighing import train_distances

        return train_distances(self._open(), progress)

    def similar(
        self,
        image: Any = None,
        limit: int | None = 20,
        *,
        key: object = None,
        box: Iterable[float] | None = None,
        among: Iterable[object] | None = None,
        exact: bool = False,
        progress: Progress = no_progress,
    ) -> list[Neighbour]:
        """The stored images nearest to an image, nearest first and then by key.

        Parameters
        ----------
        image, key
            A file, bytes, a PIL image or an RGB array; or else the key of a stored image, which
            is left out of its own results.
        limit
            None lists every image.
        box
            The (x, y, width, height) to look at, rather than the whole image.
        among
            The only keys that may be listed.
        exact
            Match every image in full, rather than a shortlist.
        """
        from gcsearch.workflows.likeness import similar

        check_range("limit", limit, 0)
        keys = None if among is None else [check_key(one) for one in several(among)]
        return similar(*self._query(image, key, box, progress), limit, keys, exact)

    def classify(
        self,
        image: Any = None,
        *,
        key: object = None,
        box: Iterable[float] | None = None,
        exact: bool = False,
        progress: Progress = no_progress,
    ) -> Classification:
        """The likeliest of the collection's labels for an image, given as for `similar`."""
        from gcsearch.workflows.likeness import classify

        store, query = self._query(image, key, box, progress)
        return classify(store, query, absolute(image) if is_path(image) else None, exact)

    def classify_files(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        exact: bool = False,
        progress: Progress = no_progress,
    ) -> Classifications:
        """`classify` files and whole folders. Unreadable images are skipped and reported."""
        from gcsearch.workflows.likeness import classify_files

        roots = [absolute(path) for path in several(paths)]
        return classify_files(self._prepared(progress), roots, exact, progress)

    def compare(
        self,
        stored: object,
        image: Any = None,
        *,
        key: object = None,
        out: AnyPath | None = None,
        progress: Progress = no_progress,
    ) -> Comparison:
        """Why the image with the key ``stored`` lies as near as it does to another.

        The other is given as for `similar`. ``out`` is a PNG or JPEG file for the picture of it.
        """
        from gcsearch.workflows.comparing import compare

        path = None if out is None else output_path(out, (".png", ".jpg", ".jpeg"))
        other = _only_key(image, key)
        return compare(self._prepared(progress), check_key(stored), image, other, path)

    def evaluate_distances(
        self, *, on: object = None, plot: AnyPath | None = None, progress: Progress = no_progress
    ) -> DistanceEvaluation:
        """Measure `classify` and `similar`, with weights learned afresh and not stored.

        Parameters
        ----------
        on
            Keys, paths or folders of the labelled images to hold out. By default, every third.
        plot
            A PNG, SVG or PDF file for the confusion matrix and the curves. Needs ``plots``.
        """
        from gcsearch.workflows.assessing import evaluate_distances

        if plot is not None:
            from gcsearch.evaluation.plots import FORMATS  # Says so if matplotlib is missing.

            plot = output_path(plot, FORMATS)
        result = evaluate_distances(
            self._open(), None if on is None else list(several(on)), progress
        )
        if plot is not None:
            from gcsearch.evaluation.class_plots import plot_distance_evaluation

            with saving(plot):
                plot_distance_evaluation(result).savefig(plot)
        return result

    def _prepared(self, progress: Progress) -> Store:
        from gcsearch.workflows.patching import prepare

        store = self._open()
        prepare(store, progress)
        return store

    def _query(
        self, image: Any, key: object, box: Iterable[float] | None, progress: Progress
    ) -> tuple[Store, "Query"]:
        from gcsearch.workflows.queries import outside_query, stored_query

        stored, within = _only_key(image, key), None if box is None else Region.from_box(box).box
        store = self._prepared(progress)
        if stored is None:
            return store, outside_query(store, image, within)
        return store, stored_query(store, stored, within)


def _only_key(image: Any, key: object) -> str | None:
    if (image is None) == (key is None):
        raise InputError("Give either an image or the key of a stored one.")
    return None if key is None else check_key(key)
