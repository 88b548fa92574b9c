import math
import pickle
import random

import numpy as np
import pytest
from river import checks

import online_tk as tk
from online_tk.engines import nearest
from online_tk.features.content import content_of
from online_tk.features.rarity import Rarity


def events(n, seed=0):
    rng = random.Random(seed)
    return [
        tk.Tree.from_json({"user": rng.randrange(200), "did": rng.sample("abcdefghij", 3)})
        for _ in range(n)
    ]


def trained(trees, **options):
    model = tk.NoveltyDetector(**options)
    for number, tree in enumerate(trees):
        model.learn_one({"id": number, "tree": tree})
    return model


def test_the_score_is_the_distance_to_the_nearest_of_the_latest():
    model = tk.NoveltyDetector(budget=8, n_neighbors=2)
    rarity = Rarity()
    held = []
    for tree in events(40):
        vector = content_of(tree).vector(rarity)
        x = dict(zip(vector.keys.tolist(), vector.values.tolist(), strict=True))
        cosines = sorted(sum(x[key] * z.get(key, 0) for key in x) for z in held[-8:])
        assert model.score_one(tree) == pytest.approx(1 - np.mean(cosines[-2:] or 0), abs=1e-5)
        model.learn_one(tree)
        rarity.add(vector)
        held.append(x)


@pytest.mark.parametrize("rate", [0.02, 0.2])
def test_false_alarms_come_at_the_stated_rate(rate):
    model = trained(events(1000), false_alarms=rate, budget=100)
    flagged = np.mean([model.flag_one(tree) for tree in events(1000, seed=1)])
    assert flagged == pytest.approx(rate, abs=3 * math.sqrt(rate * (1 / 500 + 1 / 1000)))
    assert model.flag_one(tk.Tree.from_json({"export": {"rows": 90_000}}))


def test_nothing_is_flagged_before_the_rate_can_be_kept():
    model = trained(events(30))
    assert model.threshold == math.inf and not model.flag_one("something else")
    assert tk.NoveltyDetector().score_one("anything") == 1.0


def test_a_saved_detector_goes_on_as_it_would_have(tmp_path):
    model = trained(events(60), budget=20)
    tk.save(model, tmp_path / "model")
    later = events(30, seed=1)
    for twin in (tk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        for tree in later:
            twin.learn_one(tree)
        expected = trained(events(60) + later, budget=20)
        assert twin.score_many(events(5)) == pytest.approx(expected.score_many(events(5)))
        assert twin.threshold == pytest.approx(expected.threshold)


def test_neighbours_forgetting_and_a_smaller_budget():
    trees = events(20)
    model = trained(trees)
    (found,) = model.neighbors_one(trees[7], 1)
    assert (found.id, found.tree) == (7, trees[7])
    assert model.debug_one(trees[7]).splitlines()[1] == f"{found.similarity:.3f}  7"
    assert model.forget({"id": 7}) and model.forget(trees[19]) and not model.forget(trees[7])
    model.budget = 2
    assert sorted(found.id for found in model.neighbors_one(trees[0])) == [17, 18]


def test_large_examples_shorten_the_window(monkeypatch):
    monkeypatch.setattr(nearest, "MAX_FEATURES_HELD", 300)
    assert 1 < len(trained(events(20)).neighbors_one(events(1)[0], 20)) < 10


@pytest.mark.parametrize("options", [{"false_alarms": 0}, {"n_neighbors": 0}, {"budget": 0}])
def test_bad_parameters_are_refused(options):
    with pytest.raises(tk.InputError, match=next(iter(options))):
        tk.NoveltyDetector(**options)


def test_rivers_checks_on_trees(monkeypatch):
    trees = [tk.Tree(f"X{n}", ["x"]) if n % 10 == 9 else t for n, t in enumerate(events(60))]
    stream = [({"tree": tree}, len(tree) < 4) for tree in trees]
    monkeypatch.setattr(checks, "_yield_datasets", lambda model, scale=1: [stream])
    model = tk.NoveltyDetector(budget=20)
    ran = set()
    for check in checks.yield_checks(model):
        if not check.__name__.endswith(("emerging_features", "disappearing_features")):
            check(model.clone())
            ran.add(check.__name__)
    assert {"check_learn_one", "check_pickling"} <= ran
