"""Plots of how well images are classified and retrieved."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from gcsearch.evaluation.plots import BLUE, ORANGE
from gcsearch.records.likeness import DistanceEvaluation

_MOST_NAMED = 120


def plot_distance_evaluation(result: DistanceEvaluation) -> Figure:
    """The confusion matrix, beside accuracy and mean AP against the examples per class."""
    side = float(np.clip(len(result.labels) / 9, 5, 11))
    figure = Figure((side + 5, side), dpi=130, layout="constrained")
    figure.suptitle(
        f"{result.held_out:,} held-out images against {result.examples:,} examples",
        fontweight="bold",
    )
    grid = figure.add_gridspec(1, 2, width_ratios=(side + 0.5, 4.5))
    _confusion(figure.add_subfigure(grid[0]).add_subplot(), result, side)
    right = figure.add_subfigure(grid[1])
    titles = {"accuracy": "Mean class accuracy", "mean_ap": "Retrieval mean AP"}
    sizes = [point.examples for point in result.by_examples]
    for row, (name, title) in enumerate(titles.items(), 1):
        axes = right.add_subplot(2, 1, row, ylim=(0, 1.02), xticks=sizes)
        for prefix, colour, label in (("", BLUE, "learned"), ("equal_weights_", ORANGE, "equal")):
            values = [getattr(point, prefix + name) for point in result.by_examples]
            axes.plot(sizes, values, "o-", color=colour, label=f"{label} weights")
        axes.set(title=f"{title} {getattr(result, name):.3f}", xlabel="Examples per class")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    return figure


def _confusion(axes: Axes, result: DistanceEvaluation, side: float) -> None:
    counts = np.array(result.confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.6, 0, 1))
    axes.figure.colorbar(image, ax=axes, shrink=0.5, label="Share of the true class")
    axes.set(title="Confusion", xlabel="Given label", ylabel="True label")
    if len(result.labels) <= _MOST_NAMED:
        names = [name if len(name) <= 24 else name[:23] + "…" for name in result.labels]
        size = min(10, 48 * side / len(names))
        axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size, parse_math=False)
        axes.set_yticks(range(len(names)), names, fontsize=size, parse_math=False)
