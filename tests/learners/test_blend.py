"""Blend and Classifier, and what they share with TableSVM."""

import copy
import functools
import pickle

import numpy as np
import pytest
from river import checks, drift
from scipy.optimize import nnls
from scipy.special import softmax

import online_tk as tk
from online_tk.engines.blend import Mixture
from online_tk.engines.table import grid
from tests.learners.streams import SST, accuracy, contents, questions, reloaded, teach
from tests.learners.test_interruptions import interrupted


def vowels(text):
    return [1 + text.count(letter) for letter in "aeiouwh"]


MODELS = {
    "table": tk.TableSVM,
    "blend": lambda **options: tk.Blend([tk.TableSVM(**options), tk.OnlineSVM(SST, budget=30)]),
    "classifier": lambda **options: tk.Classifier(budget=30, **options),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def test_the_newton_step_is_the_best_that_leaves_no_weight_negative():
    rng = np.random.default_rng(0)
    mixture, curvature = Mixture([None] * 3, "abc"), np.zeros((3, 3))
    for _ in range(60):
        scores = rng.normal(size=(3, 4)) + np.outer([1.0, 0.3, -1.0], [1, 0, 0, 0])
        before = mixture.weights.copy()
        p = softmax(before @ scores)
        curvature = 0.999 * curvature + scores @ (np.diag(p) - np.outer(p, p)) @ scores.T
        root = np.linalg.cholesky(curvature + 5 * np.eye(3)).T
        free = before - np.linalg.solve(root.T @ root, scores @ p - scores[:, 0])
        mixture.step(scores, 0, 1.0)
        np.testing.assert_allclose(mixture.weights, nnls(root, root @ free)[0], atol=2e-3)
    assert mixture.weights[2] < 0.1 < mixture.weights[0]


def test_a_useless_member_does_no_harm():
    noise = tk.OnlineSVM(tk.kernels.Linear(), prepare=lambda tree: {len(str(tree)) % 17: 30.0})
    blend = teach(tk.Blend([tk.TableSVM(), noise]), questions(500))
    unseen = questions(300, seed=9)
    assert blend.weights[1] < 0.15 * blend.weights[0]
    assert accuracy(blend, unseen) > accuracy(teach(tk.TableSVM(), questions(500)), unseen) - 0.02


def test_members_learn_alone_and_may_have_learned_before():
    early = teach(tk.PassiveAggressive(SST), questions(30, seed=5))
    saved = contents(early)
    blend = teach(tk.Blend([tk.TableSVM(), early]), questions(80))
    assert contents(early) == saved
    alone = [teach(tk.TableSVM(), questions(80)), teach(early, questions(80))]
    x = questions(1, seed=9)[0][0]
    for label, score in blend.decision_one(x).items():
        assert score == pytest.approx(
            np.dot(blend.weights, [m.decision_one(x)[label] for m in alone])
        )
    assert not blend.clone().classes


@pytest.mark.parametrize("members", [[], None, [tk.OnlineSVR()], [tk.TableSVM]])
def test_members_must_be_classifiers(members):
    with pytest.raises(tk.InputError):
        tk.Blend(members)


@each_model
def test_copies_go_on_just_as_the_original(make, tmp_path):
    model = teach(make(half_life=200, drift_detector=drift.ADWIN(), seed=3), questions(70))
    twins = [reloaded(model, tmp_path), pickle.loads(pickle.dumps(model)), copy.copy(model)]
    xs = [x for x, _ in questions(5, seed=9)]
    teach(model, questions(40, seed=4))
    for twin in twins:
        answers = teach(twin, questions(40, seed=4)).predict_proba_many(xs)
        for x, answer in zip(xs, answers, strict=True):
            assert answer == pytest.approx(model.predict_proba_one(x), abs=1e-5)


@each_model
def test_bad_input_changes_nothing(make):
    model = teach(make(), questions(20))
    before = contents(model)
    for x, y in [(None, "a"), ({"tree": "(a"}, "a"), ("(S (N a))", None), ("(S (N a))", [])]:
        with pytest.raises(tk.InputError):
            model.learn_one(x, y)
    model.learn_one("(S (N a))", "new", w=0)
    assert contents(model) == before


def test_what_one_member_refuses_no_member_learns():
    model = teach(MODELS["blend"](), questions(20))
    before = contents(model)
    with pytest.raises(tk.InputError, match="expected a tree"):
        model.learn_one("raw text", "new")
    assert contents(model) == before


@each_model
def test_a_merged_model_knows_what_both_parts_did(make):
    stream, unseen = questions(400, noise=0), questions(150, seed=9, noise=0)
    parts = [teach(make(), stream[:200]), teach(make(), stream[:199:-1])]
    assert parts[0].classes != parts[1].classes
    merged = tk.merge(parts)
    assert accuracy(merged, unseen) >= max(accuracy(part, unseen) for part in parts) - 0.02
    assert accuracy(teach(merged, questions(50, seed=5, noise=0)), unseen) > 0.8


@pytest.mark.parametrize("kind", [tk.TableSVM, tk.Blend, tk.Classifier])
def test_rivers_checks(kind, monkeypatch):
    """They copy a model at every step, so here its arrays are small and its streams short."""
    monkeypatch.setattr(grid, "MAX_ROWS", 1 << 10)
    streams = [list(dataset)[:8] for dataset in checks._yield_datasets(tk.TableSVM())][:1]
    monkeypatch.setattr(checks, "_yield_datasets", lambda model, scale=1: streams)
    checks.check_estimator(kind(**next(iter(kind._unit_test_params()))))


@pytest.mark.parametrize("kind", [tk.TableSVM, tk.Classifier])
def test_an_empty_text_gets_no_label(kind):
    model = kind()
    for text, label in [("", "a"), ("hello", "a"), (" \n", "b"), ("bye", "b")]:
        model.learn_one(text, label)
    assert model.predict_many(["", {"text": None}, " ", "bye"]) == [None, None, None, "b"]
    assert (model.predict_one(""), model.predict_proba_one("")) == (None, {})


def test_trees_at_and_far_past_the_kernels_limit():
    model = tk.Classifier()
    shapes = [
        tk.Tree("a", [part] * (499 // len(part)))
        for part in map(tk.Tree.parse, ["(a)", "(a a a a)"])
    ]
    huge = {label: tk.Tree("html", [tk.Tree("p", [label])] * 30_000) for label in ("x", "y")}
    for tree in shapes:
        model.learn_one(tree, "small")
    for label, tree in huge.items():
        model.learn_one(tree, label)
    assert model.predict_many([*shapes, *huge.values()]) == ["small", "small", "x", "y"]
    assert model.support.n_nodes < 20


def test_each_text_is_encoded_once_and_in_batches(tmp_path):
    class Encoder:
        batches = []  # noqa: RUF012

        def encode(self, texts):
            self.batches.append(texts)
            return list(map(vowels, texts))

    texts = [" ".join(tree.leaves()) + f" {i}" for i, (tree, _) in enumerate(questions(20))]
    model = tk.Classifier(encoder=Encoder())
    model.predict_many(texts)
    for text, (_, y) in zip(texts, questions(20), strict=True):
        model.predict_one(text)
        model.learn_one({"text": text}, y)
    assert [sorted(batch) for batch in Encoder.batches] == [sorted(texts)]
    assert len(model.weights) == 4
    tk.save(model, tmp_path / "model.otk")
    loaded = tk.load(tmp_path / "model.otk", encoder=vowels)
    assert loaded.decision_one("who is it") == pytest.approx(model.decision_one("who is it"))


def test_parameters_change_in_every_member():
    model = teach(tk.Classifier(budget=50), questions(100))
    model.mutate({"budget": 10, "half_life": 100})
    assert len(model.support) <= 10
    assert len(model.support.row("(S (N a))")) == len(model.support)
    assert accuracy(teach(model, questions(20, seed=4)), questions(100, seed=9)) > 0.6
    with pytest.raises(AttributeError, match="encoder"):
        model.encoder = vowels


TICKETS = [
    ("my card has not arrived", "card"),
    ("when does the new card come", "card"),
    ("what is the exchange rate", "rate"),
    ("is the rate for euros fixed", "rate"),
    ("send money to a friend", "transfer"),
]


def ticketed(kind):
    options = {"encoder": vowels} if kind is tk.Classifier else {}
    model = kind(drift_detector=drift.ADWIN(), **options)
    model.learn_many(
        [{"id": i, "text": t} for i, (t, _) in enumerate(TICKETS)], [y for _, y in TICKETS]
    )
    return model


each_text_model = pytest.mark.parametrize("kind", [tk.TableSVM, tk.Classifier])


@pytest.mark.parametrize("by", ["text", "id"])
@each_text_model
def test_nothing_of_a_forgotten_text_stays(kind, by):
    model = ticketed(kind)
    x = {"id": "t9", "text": "I am zebulon quarrie, aaargh"}
    model.learn_one(x, "card")
    model.learn_one("another card is lost", "card")
    assert b"zebulon" in contents(model)
    assert model.forget({by: x[by]})
    assert b"zebulon" not in contents(model) + pickle.dumps(model)
    assert not model.forget(x)
    assert "t9" not in [near.id for near in model.neighbors_one(x, 10)]


@each_text_model
def test_a_correction_replaces_the_wrong_label(kind):
    model = ticketed(kind)
    model.learn_one("the rate of the day", "card", w=5)
    model.learn_one("money to my aunt", "transfer")
    assert model.predict_one("the rate of the day") == "card"
    model.correct("the rate of the day", "rate")
    assert model.predict_one("the rate of the day") == "rate"
    first, second = model.neighbors_one("the rate of the day", 2)
    assert first[1:] == ("rate", None, "the rate of the day", None)
    assert second.text != first.text and second.similarity < first.similarity <= 1 + 1e-6


@each_text_model
def test_classes_are_renamed_merged_and_dropped(kind, tmp_path):
    model = ticketed(kind)
    scores = model.decision_one("a rate")
    model.relabel({"card": "rate", "rate": "card"})
    assert model.decision_one("a rate")["card"] == scores["rate"]
    model.relabel({"rate": None, "transfer": "card"})
    assert model.classes == ["card"]
    assert b"has not" not in contents(model)
    model.learn_one("close my account", "close")
    assert model.predict_many(["send money", "euros", "close an account"]) == [
        "card",
        "card",
        "close",
    ]
    tk.save(model, tmp_path / "model.otk")
    parts = {"encoder": vowels} if kind is tk.Classifier else {}
    assert tk.load(tmp_path / "model.otk", **parts).classes == ["card", "close"]


def test_under_noise_the_member_for_hard_examples_does_not_take_over():
    rng = np.random.default_rng(0)
    texts = [(f"{'abcdefghijklmnopqrst'[n % 20] * 4} word{n}", n % 20) for n in range(1600)]
    model = teach(tk.Classifier(), texts[:1000] + [(x, rng.integers(20)) for x, _ in texts[1000:]])
    table, kernel, bayes = model.weights
    assert kernel <= 2.001 * (table + bayes)


def test_a_blend_passes_corrections_to_its_members():
    model = teach(MODELS["blend"](), questions(30))
    x = {"id": 7, "tree": "(S (N zebulon))"}
    model.learn_one(x, "odd")
    assert model.neighbors_one(x, 1)[0].id == 7
    model.correct(x, "person")
    model.relabel({"odd": None})
    assert model.predict_one(x) == "person"
    assert model.forget({"id": 7})
    assert b"zebulon" not in contents(model)


@each_model
def test_many_at_once_is_one_at_a_time(make):
    model = make()
    model.learn_many(*zip(*questions(40), strict=True))
    assert contents(model) == contents(teach(make(), questions(40)))


@each_model
def test_an_interrupted_step_is_whole_or_undone(make, monkeypatch):
    monkeypatch.setattr(grid, "MAX_ROWS", 1 << 10)
    start = teach(make(half_life=9), questions(6))
    last = [(questions(7)[-1][0], "a new class")]
    model = copy.copy(start)
    lines = interrupted(functools.partial(teach, model, last), -1)
    states = contents(start), contents(model)
    for point in np.random.default_rng(0).integers(lines, size=12):
        model = copy.copy(start)
        interrupted(functools.partial(teach, model, last), point)
        assert contents(model) in states
