"""TableSVM, against its definition and on the streams that it is made for."""

import math
import random

import numpy as np
import pytest
from river import drift

import online_tk as tk
from online_tk.engines.machine.example import Origin
from online_tk.engines.table import window
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import Entry
from online_tk.features.content import content_of
from online_tk.features.rarity import Rarity
from tests.learners.streams import accuracy, best_hinge_duals, contents, questions, teach

ENTRY = Entry(b"", Origin(), None)


def vectors(n):
    return [content_of(tree).vector(Rarity()) for tree, _ in questions(n)]


def dense(vectors):
    columns = {key: i for i, key in enumerate({k for v in vectors for k in v.keys.tolist()})}
    matrix = np.zeros((len(vectors), len(columns)))
    for row, vector in zip(matrix, vectors, strict=True):
        row[[columns[key] for key in vector.keys.tolist()]] = vector.values
    return matrix


def filled(table, vectors, truths):
    table.grow(max(truths) + 1)
    for vector, truth in zip(vectors, truths, strict=True):
        table.learn(vector, ENTRY, [truth], 1.0, again=False)
    return table


def test_enough_revisits_reach_the_batch_optimum():
    held, truths = vectors(40), [i % 3 for i in range(40)]
    table = filled(Table(1.5, 9, None, 0), held, truths)
    table.solve(np.tile(table.window.slots(), 100))
    gram = dense(held) @ dense(held).T
    for output in range(3):
        signs = np.where(np.equal(truths, output), 1.0, -1.0)
        wanted = gram @ (signs * best_hinge_duals(gram * np.outer(signs, signs), 1.5))
        np.testing.assert_allclose([table.scores(v)[output] for v in held], wanted, atol=0.03)


@pytest.mark.parametrize("half_life", [None, 1.5])
def test_scores_are_the_sums_of_their_contributions_and_of_the_duals(half_life):
    *held, new = vectors(61)
    table = filled(Table(3.0, 9, half_life, 0, counting=True), held, [i % 5 for i in range(60)])
    cosines = table.window.similarities(new)
    np.testing.assert_allclose(
        cosines[:60], (dense([*held, new]) @ dense([*held, new])[-1])[:60], atol=1e-6
    )
    wanted = cosines @ table.window.duals[:, :5] / table.unit
    np.testing.assert_allclose(table.scores(new), wanted, atol=0.03)  # A few features collide.
    np.testing.assert_allclose(table.scores(new), table.contributions(new).sum(axis=0), atol=1e-5)
    np.testing.assert_allclose(
        table.bayes_scores(new), table.bayes_contributions(new).sum(axis=0), atol=1e-12
    )


def test_naive_bayes_follows_its_formula():
    *held, new = vectors(13)
    truths = [i % 2 for i in range(12)]
    table = filled(Table(3.0, 0, None, 0, counting=True), held, truths)
    own = [[k for v, y in zip(held, truths, strict=True) if y == c for k in v.keys] for c in (0, 1)]
    for keys, score in zip(own, table.bayes_scores(new), strict=True):
        share = (len(keys) + 1) / (len(own[0] + own[1]) + 2)
        terms = [
            value**2 * math.log((keys.count(key) / share + 2) / ((own[0] + own[1]).count(key) + 2))
            for key, value in zip(*new, strict=True)
        ]
        assert score == pytest.approx(sum(terms), abs=1e-3)


def test_removing_every_example_leaves_nothing():
    table = filled(Table(3.0, 9, None, 0, counting=True), vectors(3), [0, 1, 1])
    for slot in (1, 2, 0):
        table.remove(slot)
    assert np.abs(table.weights).max() < 1e-5
    assert not (table.counts.any() or table.rarity.counts.any() or table.window.keys.any())


def test_what_left_the_window_is_still_known_and_a_late_word_is_learned():
    rng = random.Random(0)
    model = tk.TableSVM(steps=1)
    for _ in range(3):
        model.learn_one("quokka", "animal")
    sizes = []
    for i in range(2 * window.SIZE + 600):
        model.learn_one(f"{rng.getrandbits(40):x}", f"class {i % 2}")
        if i in (window.SIZE + 300, 2 * window.SIZE + 599):
            sizes.append(model._table.nbytes)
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
    assert 3 < len(model._table.window) < 20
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
