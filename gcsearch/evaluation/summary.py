"""Sum up a model's verdicts on held-out images."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from gcsearch.evaluation.metrics import GOOD_OVERLAP, Ranking
from gcsearch.records.evaluation import Curve, Evaluation, Verdict

CUTOFFS = (1, 5, 10, 20, 50, 100)


def summarise(
    name: str, verdicts: Iterable[Verdict], folds: int | None, left_out: int = 0
) -> Evaluation:
    """The figures of verdicts on at least one positive and one negative."""
    ranked = sorted(verdicts, key=lambda one: (-one.score, one.key))
    ranking = Ranking.of([one.score for one in ranked], [one.present for one in ranked])
    boxes = [one.overlap >= GOOD_OVERLAP for one in ranked if one.overlap is not None]
    return Evaluation(
        name=name,
        folds=folds,
        positives=int(ranking.hits[-1]),
        negatives=int(ranking.alarms[-1]),
        left_out=left_out,
        average_precision=ranking.average_precision,
        roc_auc=ranking.roc_auc,
        equal_error_rate=ranking.equal_error_rate,
        precision_at={k: ranking.precision_at(k) for k in CUTOFFS if k <= len(ranked)},
        precision=_share([one.present for one in ranked if one.match]),
        recall=fmean(one.match for one in ranked if one.present),
        boxed=len(boxes),
        box_accuracy=_share(boxes),
        curve=Curve(
            ranking.thresholds.tolist(),
            ranking.precision.tolist(),
            ranking.recall.tolist(),
            ranking.false_positive_rate.tolist(),
        ),
        ranking=ranked,
    )


def _share(outcomes: Sequence[bool]) -> float | None:
    return fmean(outcomes) if outcomes else None
