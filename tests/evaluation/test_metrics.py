from itertools import permutations, product
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from gcsearch.evaluation.metrics import Ranking, overlaps
from gcsearch.evaluation.summary import summarise
from gcsearch.records.evaluation import Verdict
from gcsearch.records.labels import Box


def images(most=30):
    """(score, present) pairs of both kinds, with many ties."""
    pairs = st.tuples(st.integers(0, 6).map(lambda n: n / 6), st.booleans())
    return st.lists(pairs, min_size=2, max_size=most).filter(lambda x: len({p for _, p in x}) == 2)


def ranking_of(pairs):
    return Ranking.of(*zip(*pairs, strict=True))


def sides(pairs):
    return [s for s, present in pairs if present], [s for s, present in pairs if not present]


def test_a_ranking_worked_by_hand():
    ranking = Ranking.of([0.9, 0.8, 0.7, 0.6, 0.5], [True, False, True, False, False])
    assert ranking.recall.tolist() == [0.5, 0.5, 1, 1, 1]
    assert ranking.false_positive_rate == approx([0, 1 / 3, 1 / 3, 2 / 3, 1])
    assert ranking.average_precision == approx((1 + 2 / 3) / 2)
    assert ranking.roc_auc == approx(5 / 6)
    assert ranking.equal_error_rate == approx(1 / 3)
    assert [ranking.precision_at(k) for k in (1, 2, 3, 5)] == approx([1, 1 / 2, 2 / 3, 2 / 5])


@pytest.mark.parametrize(
    ("scores", "precision", "auc", "error"),
    [([4, 3, 2, 1], 1, 1, 0), ([1, 2, 3, 4], 1 / 4, 0, 1), ([1, 1, 1, 1], 1 / 4, 0.5, 0.5)],
    ids=["perfect", "reversed", "all tied"],
)
def test_the_extremes(scores, precision, auc, error):
    ranking = Ranking.of(scores, [True, False, False, False])
    figures = ranking.average_precision, ranking.roc_auc, ranking.equal_error_rate
    assert figures == approx((precision, auc, error))


@pytest.mark.parametrize("present", [[], [True, True], [False]])
def test_a_ranking_needs_both_kinds(present):
    with pytest.raises(ValueError, match="both"):
        Ranking.of(np.ones(len(present)), present)


@given(images())
def test_average_precision_matches_slow_twin(pairs):
    slow = fmean(fmean(p for s, p in pairs if s >= score) for score in sides(pairs)[0])
    assert ranking_of(pairs).average_precision == approx(slow)


@given(images())
def test_roc_auc_counts_the_pairs_in_order(pairs):
    slow = fmean((one > other) + (one == other) / 2 for one, other in product(*sides(pairs)))
    assert ranking_of(pairs).roc_auc == approx(slow)


@given(images())
def test_equal_error_rate_matches_a_bisection(pairs):
    """Spreading each score evenly over a narrow band is the same as breaking ties by chance."""
    positives, negatives = sides(pairs)

    def accepted(scores, threshold):
        return fmean(min(max((score - threshold) / 0.01, 0), 1) for score in scores)

    low, high = -1, 2
    for _ in range(50):
        middle = (low + high) / 2
        too_lenient = accepted(negatives, middle) > 1 - accepted(positives, middle)
        low, high = (middle, high) if too_lenient else (low, middle)
    assert ranking_of(pairs).equal_error_rate == approx(accepted(negatives, low), abs=1e-6)


@given(images(5), st.data())
def test_precision_at_k_averages_every_order_of_ties(pairs, data):
    k = data.draw(st.integers(1, len(pairs)))
    orders = (sorted(order, key=lambda pair: -pair[0]) for order in permutations(pairs))
    slow = fmean(present for order in orders for _, present in order[:k])
    assert ranking_of(pairs).precision_at(k) == approx(slow)


@given(images(), st.randoms())
def test_only_the_order_of_the_scores_counts(pairs, random):
    one = ranking_of(pairs)
    other = ranking_of([(np.exp(score), p) for score, p in random.sample(pairs, len(pairs))])
    assert (one.hits.tolist(), one.alarms.tolist()) == (other.hits.tolist(), other.alarms.tolist())


boxes = st.tuples(*[st.integers(-4, 8)] * 2, *[st.integers(1, 8)] * 2)


@given(boxes, st.lists(boxes, min_size=1, max_size=3))
def test_overlaps_count_pixels(box, others):
    def pixels(x, y, width, height):
        return set(product(range(x, x + width), range(y, y + height)))

    own = pixels(*box)
    slow = [len(own & pixels(*other)) / len(own | pixels(*other)) for other in others]
    assert overlaps(box, others) == approx(slow)


def test_a_summary_worked_by_hand():
    rows = [(0.2, True, 0.49), (0.9, True, 0.5), (0.6, False, None), (0.7, True, None)]
    rows += [(0.1, False, None), (0.3, True, 0.8)]
    verdicts = [Verdict(str(s), s, Box(0, 0, 1, 1), s >= 0.5, *truth) for s, *truth in rows]
    result = summarise("cup", verdicts, None)
    assert (result.positives, result.negatives, result.boxed) == (4, 2, 3)
    assert (result.precision, result.recall, result.box_accuracy) == approx((2 / 3, 1 / 2, 2 / 3))
    assert result.precision_at == approx({1: 1, 5: 4 / 5})
    assert result.curve.thresholds == [one.score for one in result.ranking]
    assert result.curve.precision == approx([1, 1, 2 / 3, 3 / 4, 4 / 5, 4 / 6])
