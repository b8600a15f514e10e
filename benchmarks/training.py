"""Time a training from 15 examples, and its booster beside LightGBM on the same descriptors."""

import itertools
import time
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, TypeVar
from unittest.mock import patch

import lightgbm
import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

import gcsearch
from benchmarks.harness import arguments, print_table, scratch_server, time_training
from benchmarks.protocols import FEW
from gcsearch.boosting import joint
from gcsearch.boosting.samples import Samples

Result = TypeVar("Result")

NAME = "motorbike"
RUNS = 3
TRIED_ON = 3
"""The contexts on which LightGBM's settings are compared."""

STUMPS = {
    "objective": "binary",
    "num_leaves": 2,
    "learning_rate": 0.5,
    "min_data_in_leaf": 1,
    "num_threads": 1,
    "metric": "None",
    "verbosity": -1,
}
CHOICES = [
    [{"force_col_wise": True}, {"force_row_wise": True}],
    [{}, {"use_quantized_grad": True}],
    [{}, {"data_sample_strategy": "goss"}],
    [{}, {"is_enable_sparse": False}],
]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--features", default="contour")
    options = parser.parse_args()
    with scratch_server() as server, gcsearch.connect(server.url) as db:
        photos, folder = db.collection(), options.data / "clutter/train"
        photos.init(options.features)
        photos.add(folder, annotations=folder / "instances.json")

        def train() -> Any:
            return photos.train(NAME, examples=FEW)

        with patch.object(joint, "fit", wraps=joint.fit) as fit:
            model = train()
        learning, scanning = min(time_training(train) for _ in range(RUNS))
        print_table(
            ["Examples", "Negatives", "Learning, s", f"Scoring {photos.status().images} images, s"],
            [[model.examples, model.negatives, f"{learning:.2f}", f"{scanning:.2f}"]],
        )
    compare_boosters(*max(fit.call_args_list, key=lambda call: call.args[2]).args)


def compare_boosters(positives: Samples, negatives: Samples, rounds: int, pace: joint.Pace) -> None:
    """Fit the training's longest boosting problem again. LightGBM's data sets are built untimed."""
    fired = np.concatenate([positives.fired, negatives.fired])
    labels = np.arange(len(fired)) < len(positives.fired)
    # Each side of a context weighs the same, as it does for our booster.
    sides = [side.weights / side.weights.sum(1, keepdims=True) for side in (positives, negatives)]
    weights = np.concatenate(sides, axis=1) * len(fired) / 2

    def separation(scores: Sequence[NDArray[Any]]) -> str:
        pairs = zip(scores, weights, strict=False)
        return f"{fmean(roc_auc_score(labels, own, sample_weight=w) for own, w in pairs):.4f}"

    def with_lightgbm(settings: dict[str, Any], contexts: int | None) -> tuple[float, list[Any]]:
        params, total, boosters = STUMPS | settings, 0.0, []
        for own in weights[:contexts]:
            rows = own > 0
            data = lightgbm.Dataset(fired[rows], labels[rows], weight=own[rows], params=params)
            spent, booster = cpu_seconds(_boost, params, data.construct(), rounds)
            total += spent
            boosters.append(booster)
        return total, boosters

    candidates = [a | b | c | d for a, b, c, d in itertools.product(*CHOICES)]
    fastest = min(candidates, key=lambda settings: with_lightgbm(settings, TRIED_ON)[0])
    theirs, boosters = with_lightgbm(fastest, None)
    runs = (cpu_seconds(joint.fit, positives, negatives, rounds, pace) for _ in range(RUNS))
    ours, votes = min(runs, key=lambda run: run[0])

    print(
        f"{len(weights)} contexts x {rounds} stumps, from {fired.shape[1]:,} candidates and "
        f"{(weights > 0).sum(1).mean():,.0f} descriptors per context. LightGBM's fastest of "
        f"{len(candidates)} settings: {fastest}\n"
    )
    separations = (
        separation(votes.astype(np.float32) @ fired.T),
        separation([booster.predict(fired) for booster in boosters]),
    )
    print_table(
        ["Booster", "CPU seconds", "Against ours", "Mean ROC area on its training descriptors"],
        [
            [name, f"{spent:.3f}", f"{spent / ours:.1f}x", area]
            for name, spent, area in zip(
                ("Joint Boosting", "LightGBM"), (ours, theirs), separations, strict=True
            )
        ],
    )


def cpu_seconds(job: Callable[..., Result], *args: Any) -> tuple[float, Result]:
    start = time.process_time()
    result = job(*args)
    return time.process_time() - start, result


def _boost(params: dict[str, Any], data: lightgbm.Dataset, rounds: int) -> lightgbm.Booster:
    """Without the callbacks and the round trip through text that `lightgbm.train` adds."""
    booster = lightgbm.Booster(params, data)
    for _ in range(rounds):
        booster.update()
    return booster


if __name__ == "__main__":
    main()
