"""Measure models, and see why they score as they do."""

from typing import TYPE_CHECKING

from gcsearch.api.images import Images
from gcsearch.api.objects import check_range, check_settings
from gcsearch.errors import InputError
from gcsearch.records.evaluation import Evaluation
from gcsearch.records.explanation import Explanation
from gcsearch.records.names import AnyPath, check_name, several
from gcsearch.records.results import Progress, no_progress
from gcsearch.settings import Booster, TrainingSettings
from gcsearch.workflows.saving import output_path, saving

if TYPE_CHECKING:
    from PIL.Image import Image

FOLDS = 5
MOST_FOLDS = 100


class Evaluations(Images):
    def evaluate(
        self,
        name: str,
        *,
        on: object = None,
        assume_absent: bool = False,
        plot: AnyPath | None = None,
        folds: int = FOLDS,
        examples: int | None = None,
        booster: Booster = "joint",
        contexts: int | None = None,
        rounds: int | None = None,
        seed: int = 0,
        progress: Progress = no_progress,
    ) -> Evaluation:
        """Measure how well an object is found in labelled images that training did not see.

        Parameters
        ----------
        on
            Keys, paths or folders to try the stored model on. Without them, the labels are
            cross-validated, which neither needs nor changes a stored model.
        assume_absent
            Count unlabelled images as negatives, rather than not at all.
        plot
            A PNG, SVG or PDF file for the curves. Needs the ``plots`` extra.
        folds
            Of the cross-validation; fewer if there are fewer examples.
        examples, booster, contexts, rounds, seed
            As in `train`, for each fold.
        """
        from gcsearch.workflows.evaluating import cross_validate, evaluate_stored

        name = check_name("model name", name)
        check_range("folds", folds, 2, MOST_FOLDS)
        check_range("examples", examples, 1)
        settings = check_settings(booster, contexts, rounds, seed)
        if on is not None and (folds, examples, settings) != (FOLDS, None, TrainingSettings()):
            raise InputError(
                "--on measures the stored model as it is: folds and training settings are for "
                "cross-validation."
            )
        if plot is not None:
            from gcsearch.evaluation import plots

            plot = output_path(plot, plots.FORMATS)

        store = self._open()
        if on is None:
            result = cross_validate(store, name, folds, examples, settings, assume_absent, progress)
        else:
            result = evaluate_stored(store, name, list(several(on)), assume_absent)
        if plot is not None:
            with saving(plot):
                plots.plot_evaluation(result).savefig(plot)
        return result

    def explain(self, name: str, image: object, *, out: AnyPath | None = None) -> Explanation:
        """The parts that a model matches in a stored image, with each stump and whether it fired.

        ``out`` is a PNG or JPEG file for the picture of it.
        """
        from gcsearch.workflows.explaining import explain

        path = None if out is None else output_path(out, (".png", ".jpg", ".jpeg"))
        explanation = explain(self._open(), check_name("model name", name), self.key_of(image))
        if path is not None:
            drawn = self.draw(explanation)
            with saving(path):
                drawn.save(path)
        return explanation

    def draw(self, explanation: Explanation) -> "Image":
        """A picture of the image's box, matched parts and contours, and the cells tested."""
        from gcsearch.workflows.explaining import picture

        return picture(self._open(), explanation)

    def sql(self, name: str) -> str:
        """The query over the postings that a model compiles to. It gives the scores of `scan`."""
        from gcsearch.db.compiled import compile_to_sql
        from gcsearch.db.models import read_current

        with self._connector.transaction() as tx:
            model = read_current(tx, self.name, check_name("model name", name))
        return compile_to_sql(model, self.name)
