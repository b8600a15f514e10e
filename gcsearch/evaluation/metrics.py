"""Figures of a ranking. Images with equal scores are never put in an order, lucky or unlucky."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

GOOD_OVERLAP = 0.5
"""The intersection over union from which a box is right, as in PASCAL VOC."""


@dataclass(frozen=True)
class Ranking:
    """How many positives (``hits``) and negatives (``alarms``) reach each distinct score.

    The thresholds fall, so the last counts are the totals.
    """

    thresholds: NDArray[np.float64]
    hits: NDArray[np.intp]
    alarms: NDArray[np.intp]

    @classmethod
    def of(cls, scores: ArrayLike, present: ArrayLike) -> "Ranking":
        """Count (n_images,) scores, of at least one positive and one negative."""
        positive = np.asarray(present, bool)
        if positive.all() or not positive.any():
            raise ValueError("A ranking needs both positives and negatives.")
        negated, ranks = np.unique(-np.asarray(scores, float), return_inverse=True)
        hits, alarms = (
            np.bincount(ranks[side], minlength=len(negated)).cumsum()
            for side in (positive, ~positive)
        )
        return cls(-negated, hits, alarms)

    @property
    def precision(self) -> NDArray[np.float64]:
        return self.hits / (self.hits + self.alarms)

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.hits / float(self.hits[-1])

    @property
    def false_positive_rate(self) -> NDArray[np.float64]:
        return self.alarms / float(self.alarms[-1])

    @property
    def average_precision(self) -> float:
        """The mean, over the positives, of the precision at their score. Not interpolated."""
        return float(np.diff(self.hits, prepend=0) @ self.precision / self.hits[-1])

    @property
    def roc_auc(self) -> float:
        """The chance that a positive outscores a negative, a tie counting half."""
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.false_positive_rate]))

    @property
    def equal_error_rate(self) -> float:
        """Where the ROC's straight lines miss as many positives as they accept negatives."""
        alarms, recall = np.r_[0, self.false_positive_rate], np.r_[0, self.recall]
        return float(np.interp(1, alarms + recall, alarms))

    def precision_at(self, k: int) -> float:
        """The positives' share of the best k images, averaged over all ways to break ties."""
        return float(np.interp(k, np.r_[0, self.hits + self.alarms], np.r_[0, self.hits])) / k


def overlaps(box: ArrayLike, others: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of one (x, y, width, height) with (n, 4) others, which have area."""
    one, many = np.asarray(box, float), np.asarray(others, float)
    low = np.maximum(one[:2], many[:, :2])
    high = np.minimum(one[:2] + one[2:], many[:, :2] + many[:, 2:])
    shared = np.maximum(high - low, 0).prod(axis=1)
    return np.asarray(shared / (one[2:].prod() + many[:, 2:].prod(axis=1) - shared))
