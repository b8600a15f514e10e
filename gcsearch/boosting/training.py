"""Learn a constellation of contexts from examples (Amores, Sebe and Radeva, section IV)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from gcsearch.boosting import joint, scan
from gcsearch.boosting.locate import locate
from gcsearch.boosting.negatives import Background
from gcsearch.boosting.postings import every_stump, pack
from gcsearch.boosting.samples import Samples
from gcsearch.boosting.sightings import REACH, Scene, sight, transplant
from gcsearch.errors import InputError
from gcsearch.records.descriptors import Features
from gcsearch.records.labels import Box
from gcsearch.records.learning import Evidence, Example, Model, Negatives
from gcsearch.settings import TrainingSettings

K = dict(
    C=48,
    k=40,
    k0=12,
    spread=0.5,
    near=0.15,
    copies=1,
    cw=0.5,
    hard=75,
    mine=1,
    beta=0.5,
    pp=2.0,
    mb=0.5,
    sb=1.0,
    norm=0,
    floor=-9.0,
    most=60,
    gain=0,
    flip=1,
    rand=1000,
)


def train(
    examples: Sequence[Example],
    negatives: Negatives,
    features: Features,
    settings: TrainingSettings,
) -> Model:
    """Learn the object that ``examples`` share. The same arguments give the same model."""
    rng = np.random.default_rng(settings.seed)
    examples = [e for e in examples[: K["most"]] if any(features.describe(e.pixels).points)]
    if not examples:
        raise InputError("The examples are blank. Give pictures that show the object.")
    if len(negatives.slots) < 8:
        turned = [np.ascontiguousarray(np.rot90(e.pixels, t)) for e in examples for t in (1, 2, 3)]
        segment = pack(
            [features.describe(p) for p in turned],
            [p.shape[1::-1] for p in turned],
            features.levels,
        )
        slots = np.column_stack([np.zeros(len(turned), np.intp), np.arange(len(turned))])
        negatives = Negatives([segment], slots, np.ones(len(turned), np.uint8), turned)
    background = Background(negatives)
    scenes = [Scene(e.pixels, r.box) for e in examples for r in e.regions]
    bare = [e.pixels for e in examples if not e.regions]
    if scenes and bare:
        model = _learn(scenes, background, features, settings, rng)
        found = locate(
            pack(
                [features.describe(p) for p in bare],
                [p.shape[1::-1] for p in bare],
                features.levels,
            ),
            model,
        )
        first = np.unique(found.images, return_index=True)[1]
        scenes += [
            Scene(p, Box(*b)) for p, b in zip(bare, found.boxes[first].tolist(), strict=True)
        ]
    else:
        scenes += [Scene(p, Box(0, 0, p.shape[1], p.shape[0])) for p in bare]
    return _learn(scenes, background, features, settings, rng)


def _learn(scenes, background, features, settings, rng):
    backdrops = background.negatives.backdrops or [np.full((1, 1, 3), 128, np.uint8)]
    sightings, owner, side, trust = [], [], [], []
    for index, scene in enumerate(scenes):
        for copy in range(1 + K["copies"]):
            for mirrored in (0, 1):
                shown = transplant(scene, backdrops, features.working_area, rng) if copy else scene
                shown = shown.mirrored() if mirrored else shown
                sightings.append(sight(shown, features.describe(shown.pixels), features))
                owner.append(index), side.append(mirrored), trust.append(K["cw"] if copy else 1)
    owner, side, trust = np.array(owner), np.array(side), np.array(trust)
    count = (settings.contexts or K["C"]) // 2 or 1
    turn = np.arange(count)
    radius = K["spread"] * np.sqrt((turn + 0.5) / count)
    anchors = np.column_stack([radius * np.cos(turn * 2.39996), radius * np.sin(turn * 2.39996)])
    costs = [
        ((anchors[:, None] - s.places) ** 2).sum(-1) / K["near"] ** 2 + (s.misfits / 0.3) ** 2
        for s in sightings
    ]

    def soft(z):
        z = np.exp(z - z.max(1, keepdims=True))
        z[z < 0.05] = 0
        return (z / z.sum(1, keepdims=True)).astype(np.float32)

    random = background.sample(4000, rng)
    centred = random.astype(np.float32)
    mean = centred.mean(0)
    centred -= mean
    factor = cho_factor(
        centred.T @ centred / len(centred) + 0.1 * np.eye(len(mean), dtype=np.float32)
    )
    looks = np.zeros((len(scenes), 2, count, len(mean)), np.float32)
    for s, c, o, m, t in zip(sightings, costs, owner, side, trust):
        looks[o, m] += t * (soft(-4 * c) @ s.fired - mean)
    lean = looks[:, 0] - looks[:, 1]
    white = cho_solve(factor, lean.reshape(-1, len(mean)).T).T
    agreement = white.reshape(len(scenes), -1) @ lean.reshape(len(scenes), -1).T
    np.fill_diagonal(agreement, 0)
    lead = np.linalg.eigh(agreement)[1][:, -1]
    flips = lead * np.sign(np.sign(lead).sum() + 0.1) * K["flip"] < 0
    view_of = side ^ flips[owner]
    views = np.repeat([0, 1], count).astype(np.int32)
    positives = np.concatenate([s.fired for s in sightings])
    stumps = every_stump(features.dims, features.levels)

    def weigh(votes):
        blocks = []
        for s, c, v, t in zip(sightings, costs, view_of, trust):
            block = np.zeros((2 * count, len(s.fired)), np.float32)
            block[views == v] = t * soft(
                -4 * c
                if votes is None
                else K["beta"] * (votes[views == v].astype(np.float32) @ s.fired.T) - K["pp"] * c
            )
            blocks.append(block)
        return np.concatenate(blocks, axis=1)

    def compile_(votes, weights):
        used = votes.any(0)
        boxes = (
            weights @ np.concatenate([s.boxes for s in sightings]) / weights.sum(1, keepdims=True)
        )
        return Model(
            stumps[used],
            votes[:, used],
            np.full(2 * count, -127, np.int32),
            np.full(2 * count, 4, np.int32),
            views,
            np.zeros((2, len(features.radii)), np.int32),
            np.array(features.radii, np.float32),
            boxes.astype(np.float32),
            0.0,
            1.0,
            0.5,
        )

    def boost(weights, others, rounds, mass=1):
        others = np.concatenate([others, np.zeros((1, len(mean)), np.uint8)])
        against = np.ones((2 * count, len(others)), np.float32)
        against[:, :-1] = mass
        return joint.fit(
            Samples(positives[weights.any(0)], np.ascontiguousarray(weights[:, weights.any(0)])),
            Samples(others, against),
            rounds,
        )

    weights = weigh(None)
    votes = boost(weights, random[: K["rand"]], K["k0"])
    pool = np.zeros(0, np.intp)
    for _ in range(K["mine"]):
        model = compile_(votes, weights)
        best, where = background.matches(model)
        scale = best.argmax(1)[:, None]
        top, where = (
            np.take_along_axis(best, scale, 1)[:, 0],
            np.take_along_axis(where, scale, 1)[:, 0],
        )
        top = top + rng.random(top.shape)
        total = scan.totals(best, model).max((0, 1))
        top[
            :,
            (background.negatives.evidence == Evidence.UNLABELLED)
            & (total > np.quantile(total, 0.9)),
        ] = -999
        images = np.argsort(-top, axis=1)[:, : min(K["hard"], int(0.9 * len(background)))]
        pool = np.union1d(pool, images * 65536 + np.take_along_axis(where, images, 1))
        weights = weigh(votes)
        votes = boost(
            weights, background.fired(pool // 65536, pool % 65536), settings.rounds or K["k"]
        )
    model = compile_(votes, weights)
    best, _ = background.matches(model)
    top = best.max(1).astype(float)
    own = (weights * (votes.astype(np.float32) @ positives.T)).sum(1) / weights.sum(1)
    if K["gain"]:
        g = (np.maximum(own - top.mean(1), 0.1) / top.std(1)) ** (K["gain"] - 1) / top.std(1)
        model = replace(model, gains=np.maximum(1, np.rint(4 * g / g.mean())).astype(np.int32))
    model = replace(
        model,
        floors=np.maximum(-127, np.rint(top.mean(1) + K["floor"] * top.std(1))).astype(np.int32),
    )
    totals = scan.totals(best, model)
    deviation = totals.max(1).std(1).mean()
    sizes = np.log([REACH * scene.size for scene in scenes])
    distance = np.abs(np.log(features.radii)[:, None] - sizes).min(1)
    biases = (
        -totals.max(1).mean(1)[:, None]
        - K["sb"] * deviation * distance
        - K["mb"] * deviation * (1 - 2 * flips.mean()) * np.array([[0], [1]])
    )
    if K["norm"]:
        biases -= K["norm"] * (totals.mean(2) - totals.mean((1, 2))[:, None])
    model = replace(model, biases=np.rint(biases).astype(np.int32))
    final = scan.totals(best, model).max((0, 1))
    return replace(
        model, midpoint=float(np.median(final) + 2.7 * deviation), spread=float(deviation / 2 + 1)
    )
