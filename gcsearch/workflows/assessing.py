"""Measure classification and retrieval on labelled images that training does not see."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gcsearch.distances import training, voting
from gcsearch.distances.matching import Targets
from gcsearch.distances.scales import equal_weights
from gcsearch.errors import InputError
from gcsearch.evaluation.metrics import Ranking
from gcsearch.records.likeness import DistanceEvaluation, Quality
from gcsearch.records.patches import Patches, Weights
from gcsearch.records.results import Progress
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import patch_features, prepare
from gcsearch.workflows.removal import resolve
from gcsearch.workflows.weighing import spread, with_patches

_HELD_OUT_EVERY = 3
_MOST_HELD_OUT = 2048
_CURVE = 2, 5, 10, 20, 50, 100


def evaluate_distances(
    store: Store, on: Sequence[object] | None, progress: Progress
) -> DistanceEvaluation:
    """Learn in memory from ever more examples a class, and query with the held-out images."""
    prepare(store, progress)
    examples, held_out = _split(store, on)
    examples, patches = with_patches(store, examples)
    held_out, queries = with_patches(store, held_out)
    kind = patch_features(store)
    counts, places = kind.counts, _places_in_class(examples)
    names = sorted({name for image in examples + held_out for name in image.labels})
    over_cores = partial(spread, store.connector.executor, progress)

    def measure(
        chosen: NDArray[np.intp], weights: Weights, voters: int
    ) -> tuple[list[list[int]], float]:
        """The confusion matrix and the mean AP."""
        features, labels = patches.features[chosen], [set(examples[i].labels) for i in chosen]

        def ask(query: int) -> tuple[str, float | None]:
            target = Targets(queries.features[query, None], counts)
            distances = target.weighted_from(features, weights)[:, 0]
            order = np.argsort(distances, kind="stable")
            label = voting.contenders(distances[order], [labels[i] for i in order], voters)[0].label
            wanted = [not own.isdisjoint(held_out[query].labels) for own in labels]
            mixed = any(wanted) and not all(wanted)
            return label, Ranking.of(-distances, wanted).average_precision if mixed else None

        given, precisions = zip(*over_cores("Querying", ask, len(held_out)), strict=True)
        pairs = Counter(
            (label if label in image.labels else min(image.labels), label)
            for image, label in zip(held_out, given, strict=True)
        )
        known = [precision for precision in precisions if precision is not None]
        return [[pairs[row, column] for column in names] for row in names], float(
            np.mean(known or 0)
        )

    curve, most = [], int(places.max()) + 1
    for size in [*(size for size in _CURVE if size < most), most]:
        chosen = np.flatnonzero(places < size)
        subset = Patches(*(array[chosen] for array in patches))
        probes = Targets(subset.features[training.choose_probes(len(chosen))], counts)
        labels = [examples[i].labels for i in chosen]
        learned = training.learn(
            subset, counts, labels, probes, None, over_cores, progress, kind.recipe
        )
        confusion, mean_ap = measure(chosen, learned.weights, kind.recipe.voters)
        equal = equal_weights(subset.features, 1.0)
        plain, plain_ap = measure(chosen, equal, voting.UNTRAINED_VOTERS)
        curve.append(Quality(size, _accuracy(confusion), mean_ap, _accuracy(plain), plain_ap))
    return DistanceEvaluation(
        len(examples), len(held_out), curve[-1].accuracy, mean_ap, names, confusion, curve
    )


def _split(store: Store, on: Sequence[object] | None) -> tuple[list[Any], list[Any]]:
    """Examples and held-out images, each within its limit. No picture is on both sides."""
    with store.connector.transaction() as tx:
        labelled = [row for row in tx.rows("distances.images", collection=store.id) if row.labels]
        named = None if on is None else {row.id for row in resolve(tx, store, on)}
    training.check_labels([image.labels for image in labelled])
    if named is None:
        distinct = list({image.digest: image for image in labelled}.values())
        last = _places_in_class(distinct) % _HELD_OUT_EVERY == _HELD_OUT_EVERY - 1
        named = {distinct[i].id for i in np.flatnonzero(last)}
    held_out = [image for image in labelled if image.id in named]
    if not held_out:
        raise InputError(
            f"No image can be held out: label at least {_HELD_OUT_EVERY} of a class."
            if on is None
            else "None of the images to evaluate on has a label: label them first."
        )
    seen = {image.digest for image in held_out}
    examples = [image for image in labelled if image.digest not in seen]
    taught = {label for image in examples for label in image.labels}
    if on is not None and (untaught := [one for one in held_out if taught.isdisjoint(one.labels)]):
        raise InputError(
            f"Every image labelled {min(untaught[0].labels)!r} is held out, so none is left to "
            "learn it from: evaluate on only some of each label's images."
        )
    try:
        training.check_labels([image.labels for image in examples])
    except InputError as error:
        raise InputError(
            f"Too little is left to learn from once images are held out. {error}"
        ) from error
    return _evenly(examples, training.GROUP_IMAGES), _evenly(held_out, _MOST_HELD_OUT)


def _evenly(images: list[Any], most: int) -> list[Any]:
    """At most that many, at the cost of the largest classes."""
    return [images[i] for i in np.sort(np.argsort(_places_in_class(images), kind="stable")[:most])]


def _places_in_class(images: Sequence[Any]) -> NDArray[np.intp]:
    """How many earlier images have each image's first label."""
    seen: Counter[str] = Counter()
    places = []
    for image in images:
        places.append(seen[min(image.labels)])
        seen[min(image.labels)] += 1
    return np.array(places, np.intp)


def _accuracy(confusion: list[list[int]]) -> float:
    """The mean over the classes that have held-out images."""
    return float(np.mean([row[at] / sum(row) for at, row in enumerate(confusion) if any(row)]))
