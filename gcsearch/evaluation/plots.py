"""Plots of an evaluation, through the optional matplotlib."""

import numpy as np

from gcsearch.errors import InputError
from gcsearch.evaluation.metrics import GOOD_OVERLAP
from gcsearch.records.evaluation import Evaluation

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise InputError("Plots need matplotlib: pip install '.[plots]' in a clone.") from error

FORMATS = (".png", ".svg", ".pdf")
BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#9aa0a6"
_UNIT = (-0.02, 1.02)


def plot_evaluation(result: Evaluation) -> Figure:
    """The precision-recall curve, the ROC, the scores and, if any were marked, the boxes."""
    panels = [_precision_recall, _roc, _scores, *([_boxes] if result.boxed else [])]
    figure = Figure((3.9 * len(panels), 4.4), dpi=130, layout="constrained")
    method = f"{result.folds}-fold cross-validation" if result.folds else "held out"
    figure.suptitle(
        f"{result.name}: {result.positives:,} images with it and {result.negatives:,} without, "
        f"{method}",
        parse_math=False,
        fontweight="bold",
    )
    for index, panel in enumerate(panels, 1):
        axes = figure.add_subplot(1, len(panels), index, xlim=_UNIT, ylim=_UNIT)
        panel(axes, result)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.16))
    return figure


def _precision_recall(axes: Axes, result: Evaluation) -> None:
    recall, precision = result.curve.recall, result.curve.precision
    axes.step([0, *recall], [precision[0], *precision], where="pre", color=BLUE, linewidth=2)
    axes.axhline(precision[-1], color=GREY, linestyle=":", label="chance")
    if result.precision is not None:
        axes.plot(result.recall, result.precision, "o", color=ORANGE, label="the threshold")
    title = f"Average precision {result.average_precision:.3f}"
    axes.set(title=title, xlabel="Recall", ylabel="Precision")


def _roc(axes: Axes, result: Evaluation) -> None:
    alarms, recall = result.curve.false_positive_rate, result.curve.recall
    error = result.equal_error_rate
    axes.plot([0, *alarms], [0, *recall], color=BLUE, linewidth=2)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="chance")
    axes.plot(error, 1 - error, "D", color=ORANGE, label=f"equal error, {error:.1%}")
    title = f"Area under the ROC {result.roc_auc:.3f}"
    axes.set(title=title, xlabel="False positive rate", ylabel="Recall")


def _scores(axes: Axes, result: Evaluation) -> None:
    for present, colour, label in ((False, GREY, "without it"), (True, BLUE, "with it")):
        scores = [one.score for one in result.ranking if one.present == present]
        shares = np.histogram(scores, 20, (0, 1))[0] / len(scores)
        axes.stairs(shares, np.linspace(0, 1, 21), fill=True, alpha=0.55, color=colour, label=label)
    axes.set(title="Scores", xlabel="Score", ylabel="Share of the images")


def _boxes(axes: Axes, result: Evaluation) -> None:
    overlaps = sorted(one.overlap for one in result.ranking if one.overlap is not None)
    shares = np.linspace(1, 0, len(overlaps) + 1)
    axes.step([0, *overlaps], shares, where="post", color=BLUE, linewidth=2)
    axes.axvline(GOOD_OVERLAP, color=GREY, linestyle=":", label="counts as right")
    title = f"Box accuracy {result.box_accuracy:.1%} of {result.boxed:,}"
    axes.set(title=title, xlabel="Intersection over union", ylabel="Share of boxes that reach it")
