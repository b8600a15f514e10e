"""Learn a collection's distance weights, and put them in force all at once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from gcsearch.db.distances import read_patches, write_weights
from gcsearch.distances import training
from gcsearch.distances.matching import Targets
from gcsearch.distances.scales import scaled_equally
from gcsearch.parallel import CORES, batched, map_ahead
from gcsearch.records.likeness import DistanceTraining
from gcsearch.records.patches import Patches, Weights
from gcsearch.records.results import Progress
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import patch_features, prepare

_BATCH = 1024


def train_distances(store: Store, progress: Progress) -> DistanceTraining:
    """Learn weights for the labelled images, and scale equal ones for the others."""
    prepare(store, progress)
    with store.connector.transaction() as tx:
        images = tx.rows("distances.images", collection=store.id)
    labelled = [image for image in images if image.labels]
    training.check_labels([image.labels for image in labelled])
    kind = patch_features(store)
    counts, over_cores = kind.counts, partial(spread, progress)
    chosen, patches = with_patches(
        store, [labelled[i] for i in training.choose_probes(len(labelled))]
    )
    probes = Targets(patches.features, counts)

    weighted: list[tuple[list[Any], Weights]] = []
    groups: list[training.Learned] = []
    for group in training.split_into_groups([image.labels for image in labelled]):
        members, patches = with_patches(store, [labelled[i] for i in group])
        labels, tuning = [image.labels for image in members], groups[0].tuning if groups else None
        groups.append(
            training.learn(
                patches, counts, labels, probes, tuning, over_cores, progress, kind.cost_scale
            )
        )
        weighted.append((members, groups[-1].weights))
    tuning = groups[0].tuning

    def scaled(batch: tuple[list[Any], Patches]) -> tuple[list[Any], Weights]:
        members, (features, _) = batch
        return members, scaled_equally(features, probes, tuning.near, tuning.usual_scale)

    others = [image for image in images if not image.labels]
    batches = (with_patches(store, batch) for batch in batched(others, _BATCH))
    for done, result in enumerate(map_ahead(scaled, batches), 1):
        weighted.append(result)
        progress("Scaling unlabelled images", min(done * _BATCH, len(others)), len(others))

    with store.connector.transaction() as tx:
        ids = [image.id for image in chosen]
        tx.run("distances.write_tuning", collection=store.id, probes=ids, **asdict(tuning))
        for members, weights in weighted:
            write_weights(tx, [i.id for i in members], weights, [i.revision for i in members])
    return DistanceTraining(
        images=len(labelled),
        classes=len({name for image in labelled for name in image.labels}),
        triplets=sum(group.triplets for group in groups),
        c=tuning.cost,
        passes=max(group.passes for group in groups),
        zero_weights=float(np.mean([np.mean(group.weights.levels == 0) for group in groups])),
    )


def with_patches(store: Store, images: Sequence[Any]) -> tuple[list[Any], Patches]:
    """Those of the rows whose images still exist, and their patches."""
    with store.connector.transaction() as tx:
        found, patches = read_patches(tx, patch_features(store), [image.id for image in images])
    return [images[at] for at in found], patches


def spread(progress: Progress, task: str, job: Callable[[int], Any], count: int) -> Iterator[Any]:
    """A `gcsearch.distances.triplets.Spread` over the cores, in runs long enough to pay."""
    runs = batched(range(count), max(1, min(16, count // (4 * CORES))))
    done = 0
    with closing(map_ahead(lambda run: [job(number) for number in run], runs)) as finished:
        for results in finished:
            done += len(results)
            progress(task, done, count)
            yield from results
