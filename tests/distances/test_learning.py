from collections import Counter, deque
from itertools import islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint, minimize

from gcsearch.distances import training, triplets, voting
from gcsearch.distances.blur import BlurPatches
from gcsearch.distances.matching import Targets
from gcsearch.distances.solver import solve
from gcsearch.records.patches import EMBEDDING_BITS, Patches
from gcsearch.records.results import no_progress


def in_turn(task, job, count):
    return map(job, range(count))


def planted(n_classes, per_class, n_features, telling, seed=0):
    """Random patches, of which the first few of each image are noisy copies of its class's."""
    rng = np.random.default_rng(seed)
    classes = np.arange(n_classes * per_class) % n_classes
    features = rng.integers(80, 176, (len(classes), n_features, 8))
    own = rng.integers(80, 176, (n_classes, telling, 8))[classes]
    features[:, :telling] = own + rng.integers(-12, 13, own.shape)
    embeddings = rng.integers(0, 256, (len(classes), EMBEDDING_BITS // 8), np.uint8)
    return Patches(features.astype(np.uint8), embeddings), classes


def triplets_of(patches, classes):
    n_images, n_features, _ = patches.features.shape
    every = np.ones((n_images, n_features), np.uint8)
    gaps = Targets(patches.features, [n_features]).distances_from(patches.features, every)
    usual = gaps.mean(axis=1).astype(np.float32)
    alike = classes[:, None] == classes
    return triplets.choose_triplets(patches, (n_features,), alike, usual, in_turn), usual, gaps


@pytest.mark.parametrize(("cost", "budget"), [(0.05, 2), (0.5, 1), (5, 3)])
def test_the_solver_agrees_with_a_general_qp_solver(cost, budget):
    chosen, usual, _ = triplets_of(*planted(2, 3, n_features=4, telling=1))
    rows = []
    for start, same, end in zip(chosen.starts, chosen.same, chosen.starts[1:], strict=False):
        for near in range(start, start + same):
            for far in range(start + same, end):
                x = np.zeros(usual.shape)
                for row, sign in ((far, 1.0), (near, -1.0)):
                    x[chosen.sources[row]] = sign * chosen.gaps[row] / usual[chosen.sources[row]]
                rows.append(x.ravel())
    n_weights, n_triplets = usual.size, len(rows)
    sums = np.hstack([np.kron(np.eye(6), np.ones(4)), np.zeros((6, n_triplets))])
    general = minimize(
        lambda z: z[:n_weights] @ z[:n_weights] / 2 + cost * z[n_weights:].sum(),
        np.ones(n_weights + n_triplets),
        jac=lambda z: np.append(z[:n_weights], np.full(n_triplets, cost)),
        bounds=Bounds(0),
        constraints=[
            LinearConstraint(np.hstack([rows, np.eye(n_triplets)]), lb=1),
            LinearConstraint(sums, budget, budget),
        ],
        method="SLSQP",
        options={"ftol": 1e-10, "maxiter": 1000},
    )
    assert general.success
    assert n_triplets == 6 * 2 * 3

    passes = solve(chosen, usual, np.arange(6), budget, cost, tolerance=1e-7)
    [ours] = deque(islice(passes, 20_000), maxlen=1)
    assert_allclose(ours.ravel(), general.x[:n_weights], atol=2e-3)
    assert ours.std() > 0.02, "the problem is too easy to tell the solvers apart"


def test_triplets_keep_the_threatening_images_and_no_copy(monkeypatch):
    monkeypatch.setattr(triplets, "_KEPT", (3, 2))
    patches, classes = planted(3, 5, n_features=12, telling=2)
    patches.features[3], patches.embedding[3] = patches.features[0], patches.embedding[0]
    patches.features[7, 6:] = patches.features[0, 6:] + 1
    chosen, _, gaps = triplets_of(patches, classes)

    assert (chosen.counts == 6).all()
    sources = chosen.sources[: chosen.starts[1]]
    assert set(sources[:3]) == {6, 9, 12}
    assert sources[3] == 7
    assert_allclose(chosen.gaps[:5], gaps[sources, 0], atol=0.5)


def test_weight_goes_to_the_telling_features_and_beats_equal_weights():
    (features, embeddings), classes = planted(6, 16, n_features=32, telling=1)
    seen, unseen = slice(60), slice(60, None)
    learned = training.learn(
        Patches(features[seen], embeddings[seen]),
        (32,),
        [[str(number)] for number in classes[seen]],
        Targets(features[seen], [32]),
        None,
        in_turn,
        no_progress,
        BlurPatches.recipe,
    )
    assert (learned.weights.levels.argmax(axis=1) == 0).mean() > 0.9
    assert learned.passes < 12

    def accuracy(weights):
        distances = Targets(features[unseen], [32]).weighted_from(features[seen], weights)
        return np.mean(classes[distances.argmin(axis=0)] == classes[unseen])

    equal = learned.weights._replace(levels=np.ones((60, 32), np.uint8), scales=np.ones(60))
    assert accuracy(learned.weights) > accuracy(equal) + 0.2


@settings(max_examples=25)
@given(st.lists(st.sampled_from([1, 2, 15, 31, 100, 5000]), min_size=1, max_size=12))
def test_groups_are_bounded_and_keep_classmates_together(sizes):
    labels = [[str(name)] for name, size in enumerate(sizes) for _ in range(size)]
    groups = training.split_into_groups(labels)
    assert sorted(np.concatenate(groups)) == list(range(len(labels)))
    for group in groups:
        assert len(group) <= training.GROUP_IMAGES
        for name, count in Counter(labels[image][0] for image in group).items():
            assert count >= min(16, sizes[int(name)])


def test_a_label_is_as_far_as_the_mean_of_its_nearest_four():
    labels = [["cat"], ["dog"], ["dog", "pet"], ["dog"], ["dog"], ["cat"], ["dog"]]
    ranked = voting.contenders(np.array([0.6, 0.7, 0.7, 0.7, 0.8, 1.0, 1.0]), labels, 4)
    assert [(one.label, round(one.distance, 3), one.voters) for one in ranked] == [
        ("pet", 0.7, [2]),
        ("dog", 0.725, [1, 2, 3, 4]),
        ("cat", 0.8, [0, 5]),
    ]
    odds = np.exp([0, -1, -4, -16])
    assert voting.confidence(ranked, 0.025) == pytest.approx(1 / odds.sum())


@pytest.mark.parametrize("temperature", [0.006, 0.04])
def test_the_temperature_is_recovered_from_outcomes(temperature):
    rng = np.random.default_rng(0)
    cases = []
    for lead in rng.uniform(0, 3 * temperature, 3000):
        ranked = [voting.Contender(0.5, "a", []), voting.Contender(0.5 + lead, "b", [])]
        cases.append(
            (ranked, "a" if rng.random() < voting.confidence(ranked, temperature) else "b")
        )
    assert voting.fit_temperature(cases) == pytest.approx(temperature, rel=0.15)
