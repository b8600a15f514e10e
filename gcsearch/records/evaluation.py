"""How well a model does on images that it did not learn from."""

from dataclasses import dataclass

from gcsearch.records.labels import Box


@dataclass(frozen=True)
class Verdict:
    """What a model says of a held-out image, beside what its labels say.

    ``overlap`` is the box's best intersection over union with a marked region, if there is one.
    """

    key: str
    score: float
    box: Box
    match: bool
    present: bool
    overlap: float | None


@dataclass(frozen=True)
class Curve:
    """The result of accepting the images that reach each distinct score, from the highest down."""

    thresholds: list[float]
    precision: list[float]
    recall: list[float]
    false_positive_rate: list[float]


@dataclass(frozen=True)
class Evaluation:
    """The figures of one object's held-out ranking. Copies of an image count once.

    Attributes
    ----------
    folds
        Of the cross-validation, or None where the stored model was evaluated.
    left_out
        Labelled images that were asked for, but that the stored model had learned from.
    precision_at
        By k, for each k up to the number of images.
    precision, recall
        Of the images that reach the model's threshold. Precision is None if none does.
    boxed, box_accuracy
        The positives with a marked region, and the share whose box overlaps one by half or more.
    ranking
        Best first.
    """

    name: str
    folds: int | None
    positives: int
    negatives: int
    left_out: int
    average_precision: float
    roc_auc: float
    equal_error_rate: float
    precision_at: dict[int, float]
    precision: float | None
    recall: float
    boxed: int
    box_accuracy: float | None
    curve: Curve
    ranking: list[Verdict]
