"""Trace the distance between two images back to the features behind it."""

from pathlib import Path
from typing import Any

import numpy as np

from gcsearch.db.distances import read_weighted
from gcsearch.distances.matching import Targets, nearest_features
from gcsearch.errors import NotFoundError
from gcsearch.imaging.compared import draw_comparison
from gcsearch.records.likeness import Comparison, Match
from gcsearch.workflows.collections import Store
from gcsearch.workflows.patching import patch_features
from gcsearch.workflows.queries import (
    outside_picture,
    outside_query,
    stored_picture,
    stored_query,
)
from gcsearch.workflows.saving import saving


def compare(
    store: Store, key: str, image: Any, other_key: str | None, out: Path | None
) -> Comparison:
    """From the stored image ``key`` to an outside ``image`` or another stored one."""
    kind = patch_features(store)
    image_id, source = stored_picture(store, key)
    if other_key is None:
        target = outside_picture(image, store.features.working_area)
        query = outside_query(store, image, None).patches.features
    else:
        _, target = stored_picture(store, other_key)
        query = stored_query(store, other_key, None).patches.features
    with store.connector.transaction() as tx:
        rows, features, weights = read_weighted(tx, kind, [image_id])
    if not rows:
        raise NotFoundError(f"Image {key!r} changed while gcsearch read it: try again.")

    gaps = Targets(query[None], kind.counts).distances_from(features, np.ones_like(weights.levels))
    nearest = query[nearest_features(features[0], query, kind.counts)]
    starts = kind.positions(features[0]) * (source.width, source.height)
    ends = kind.positions(nearest) * (target.width, target.height)
    columns = np.repeat(kind.kinds, kind.counts), weights.scales * weights.levels[0], gaps[0, 0]
    matches = [
        Match(name, weight, gap, tuple(start), tuple(end))
        for name, weight, gap, start, end in zip(
            *(column.tolist() for column in (*columns, starts, ends)), strict=True
        )
    ]
    matches.sort(key=lambda match: -match.weight)
    comparison = Comparison(key, sum(m.weight * m.distance for m in matches), tuple(matches))
    if out is not None:
        with saving(out):
            draw_comparison(comparison, source, target, [*dict.fromkeys(kind.kinds)]).save(out)
    return comparison
