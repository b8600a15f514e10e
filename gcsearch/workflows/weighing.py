"""Learn a collection's distance weights, and put them in force all at once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from gcsearch.db.distances import read_patches, write_weights
from gcsearch.distances import training
from gcsearch.distances.matching import Targets
from gcsearch.distances.scales import scaled_equally
from gcsearch.parallel import CORES, Executor, batched, map_ahead
from gcsearch.records.likeness import DistanceTraining
from gcsearch.records.patches import Patches, Weights
from gcsearch.records.results import Progress
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import patch_features, prepare

_BATCH = 1024
_RUNS_IN_SHARE = 4


def train_distances(store: Store, progress: Progress) -> DistanceTraining:
    """Learn weights for the labelled images, and scale equal ones for the others."""
    prepare(store, progress)
    with store.connector.transaction() as tx:
        images = tx.rows("distances.images", collection=store.id)
    labelled = [image for image in images if image.labels]
    training.check_labels([image.labels for image in labelled])
    kind = patch_features(store)
    executor = store.connector.executor
    counts, over_cores = kind.counts, partial(spread, executor, progress)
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
                patches, counts, labels, probes, tuning, over_cores, progress, kind.recipe
            )
        )
        weighted.append((members, groups[-1].weights))
    tuning = groups[0].tuning

    def scaled(members: list[Any], patches: Patches) -> tuple[list[Any], Weights]:
        return members, scaled_equally(patches.features, probes, tuning.near, tuning.usual_scale)

    def scale_all(batches: Iterable[list[Any]]) -> Iterator[tuple[list[Any], Weights]]:
        read = (with_patches(store, batch) for batch in batches)
        return map_ahead(lambda batch: scaled(*batch), read)

    others = [image for image in images if not image.labels]
    with closing(executor.run(scale_all, batched(others, _BATCH), share=1)) as results:
        for done, result in enumerate(results, 1):
            weighted.append(result)
            progress("Scaling unlabelled images", min(done * _BATCH, len(others)), len(others))

    with store.connector.transaction() as tx:
        ids = [image.id for image in chosen]
        tx.run("distances.write_tuning", collection=store.id, probes=ids, **asdict(tuning))
        for members, weights in weighted:
            write_weights(tx, [i.id for i in members], weights, [i.digest for i in members])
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


def spread(
    executor: Executor, progress: Progress, task: str, job: Callable[[int], Any], count: int
) -> Iterator[Any]:
    """A `gcsearch.distances.triplets.Spread`, in runs long enough to pay."""
    runs = batched(range(count), max(1, min(16, count // (4 * CORES))))

    def do_run(run: list[int]) -> list[Any]:
        return [job(number) for number in run]

    done = 0
    with closing(executor.run(partial(map_ahead, do_run), runs, _RUNS_IN_SHARE)) as finished:
        for results in finished:
            done += len(results)
            progress(task, done, count)
            yield from results
