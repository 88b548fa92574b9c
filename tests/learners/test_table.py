"""TableSVM, against its definition and on the streams that it is made for."""

import math
import random

import numpy as np
import pytest
from river import drift

import online_tk as tk
from online_tk.engines.table import window
from online_tk.features.content import content_of
from tests.learners.streams import accuracy, best_hinge_duals, contents, questions, teach


def dense(vectors):
    columns = {key: i for i, key in enumerate({k for v in vectors for k in v.keys.tolist()})}
    matrix = np.zeros((len(vectors), len(columns)))
    for row, vector in zip(matrix, vectors, strict=True):
        row[[columns[key] for key in vector.keys.tolist()]] = vector.values
    return matrix


def filled(model, n, n_classes):
    """The model, the vectors that it learned, and the features of a new example."""
    *stream, (new, _) = questions(n + 1)
    vectors = []
    for i, (tree, _) in enumerate(stream):
        vectors.append(content_of(tree).vector(model.engine.rarity))
        model.learn_one({"id": i, "tree": tree}, i % n_classes)
    return model, vectors, content_of(new).vector(model.engine.rarity)


def test_enough_revisits_reach_the_batch_optimum():
    model, held, _ = filled(tk.TableSVM(C=1.5), 40, 3)
    table = model.engine.table
    table.solve(np.tile(table.window.slots(), 100))
    gram = dense(held) @ dense(held).T
    for output in range(3):
        signs = np.where(np.arange(40) % 3 == output, 1.0, -1.0)
        wanted = gram @ (signs * best_hinge_duals(gram * np.outer(signs, signs), 1.5))
        np.testing.assert_allclose([table.scores(v)[output] for v in held], wanted, atol=0.03)


@pytest.mark.parametrize("half_life", [None, 1.5])
def test_scores_are_the_sums_of_their_contributions_and_of_the_duals(half_life):
    model, held, new = filled(tk.Classifier(half_life=half_life, budget=5), 60, 5)
    table, _, bayes = model.engine.inner.members
    cosines = table.window.cosines(new)
    np.testing.assert_allclose(
        cosines[:60], (dense([*held, new]) @ dense([*held, new])[-1])[:60], atol=1e-6
    )
    wanted = cosines @ table.own[:, :5] / table.unit
    np.testing.assert_allclose(table.scores(new), wanted, atol=0.03)  # A few features collide.
    np.testing.assert_allclose(table.scores(new), table.contributions(new).sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(bayes.scores(new), bayes.contributions(new).sum(axis=0), atol=1e-12)


def test_naive_bayes_follows_its_formula():
    model, held, new = filled(tk.Classifier(budget=5), 12, 2)
    own = [[key for vector in held[label::2] for key in vector.keys] for label in (0, 1)]
    for keys, score in zip(own, model.engine.inner.members[-1].scores(new), strict=True):
        share = (len(keys) + 1) / (len(own[0] + own[1]) + 2)
        terms = [
            value**2 * math.log((keys.count(key) / share + 2) / ((own[0] + own[1]).count(key) + 2))
            for key, value in zip(*new, strict=True)
        ]
        assert score == pytest.approx(sum(terms), abs=1e-3)


def test_forgetting_every_example_leaves_nothing():
    model, _, _ = filled(tk.Classifier(), 3, 2)
    assert all(model.forget({"id": id}) for id in (1, 2, 0))
    table, _, bayes = model.engine.inner.members
    assert np.abs(table.cells).max() < 1e-5 and not model.support
    assert not (bayes.cells.any() or model.engine.rarity.counts.any() or table.window.keys.any())


def test_what_left_the_window_is_still_known_and_a_late_word_is_learned():
    rng = random.Random(0)
    model = tk.TableSVM(steps=1)
    for _ in range(3):
        model.learn_one("quokka", "animal")
    sizes = []
    for i in range(2 * window.SIZE + 600):
        model.learn_one(f"{rng.getrandbits(40):x}", f"class {i % 2}")
        if i in (window.SIZE + 300, 2 * window.SIZE + 599):
            sizes.append(model.summary().nbytes)
    model.learn_one("zither", "music")
    assert model.predict_many(["quokka", "zithers"]) == ["animal", "music"]
    assert sizes[1] < 1.02 * sizes[0]


def test_classes_that_come_late_leave_the_early_ones_known():
    model = tk.TableSVM()
    words = [f"{random.Random(i).getrandbits(48):x}" for i in range(40)]
    for word in words:
        model.learn_one(f"about {word}", word)
    assert model.predict_many(words) == words


def test_large_examples_leave_the_window_sooner(monkeypatch, tmp_path):
    monkeypatch.setattr(window, "MAX_TOTAL", 1500)
    model = teach(tk.TableSVM(), questions(60))
    assert 3 < len(model.engine.window) < 20
    tk.save(model, tmp_path / "model.otk")
    twin = teach(tk.load(tmp_path / "model.otk"), questions(30, seed=4))
    assert contents(twin) == contents(teach(model, questions(30, seed=4)))


def test_a_script_with_no_spaces():
    model = tk.TableSVM()
    for text, label in [("我的卡还没到", "card"), ("今天的汇率是多少", "rate"), ("卡丢了", "card")]:
        model.learn_one(text, label)
    assert model.predict_many(["新卡什么时候到", "美元汇率"]) == ["card", "rate"]


def test_a_detector_swaps_the_classes_that_swapped():
    stream = questions(1300, noise=0)
    swapped = list(tk.datasets.Drift(stream[800:], at=0, swap=("person", "place")))
    found = {}
    for detector in (None, drift.ADWIN()):
        model = teach(tk.TableSVM(drift_detector=detector), stream[:800] + swapped[:250])
        found[bool(model.drift_alarms)] = accuracy(model, swapped[250:])
    assert found[True] > max(found[False] + 0.1, 0.9)


def test_top_fragments_and_a_smaller_copy():
    model = teach(tk.TableSVM(), questions(400, noise=0))
    best = [leaf.lower() for tree, _ in model.top_fragments("person", 3) for leaf in tree.leaves()]
    assert any(leaf.startswith("who") for leaf in best)
    assert all(weight < 0 for _, weight in model.top_fragments("person", against=True))
    small = model.linearize(2000)
    assert len(contents(small)) < len(contents(model)) / 3
    assert accuracy(small, questions(200, seed=9)) > accuracy(model, questions(200, seed=9)) - 0.05


def test_several_labels_are_learned_saved_and_renamed(tmp_path):
    stream = [
        (x, [y, "named"] if y in ("person", "place") else [y]) for x, y in questions(400, noise=0)
    ]
    model = tk.MultiLabelTableSVM(drift_detector=drift.ADWIN())
    for x, y in stream[:300]:
        model.learn_one(x, y)
    tk.save(model, tmp_path / "model.otk")
    model = tk.merge([tk.load(tmp_path / "model.otk")])
    model.relabel({"named": "proper", "time": None})
    assert (
        np.mean([model.predict_one(x)["proper"] == ("named" in y) for x, y in stream[300:]]) > 0.9
    )
    assert not any(model.predict_one("").values())
    assert model.neighbors_one(stream[0][0], 1)[0].tree == stream[0][0] or "time" in stream[0][1]
