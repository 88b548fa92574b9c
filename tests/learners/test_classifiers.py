"""What the three classifiers promise, and each update rule against a slow one."""

import math
import pickle
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import online_tk as tk
from online_tk.dag.layout import COMPARE, ENTRIES
from online_tk.kernels.indexes.dag import DagIndex
from tests.learners.streams import supports_of

STREAM = [(x["tree"], y) for x, y in tk.datasets.Questions(seed=1).take(300)]
TREES = [x for x, _ in STREAM]
CLASSIFIERS = [tk.KernelPerceptron, tk.PassiveAggressive, tk.OnlineSVM]
each_classifier = pytest.mark.parametrize("learner", CLASSIFIERS)


def trained(model, examples=STREAM[:100]):
    for x, y in examples:
        model.learn_one(x, y)
    return model


def novel(i):
    return f"(S (NP (D the) (N n{i})) (VP (V v{i}) (X{i % 3} x{i})))"


def slow_weights(update, gram, labels, costs):
    """The weights after each example, with a row for each label seen so far."""
    weights = np.zeros((len(set(labels)), len(labels)))
    numbers = {}
    for i, (label, cost) in enumerate(zip(labels, costs, strict=True)):
        truth = numbers.setdefault(label, len(numbers))
        scores = weights @ gram[i]
        rival = max(set(numbers.values()) - {truth}, key=lambda c: (scores[c], -c), default=None)
        signs = np.zeros(len(weights))
        signs[truth] = 1
        if rival is not None:
            signs[rival] = -1
        weights[:, i] = update(signs, scores, gram[i, i], cost)[: len(weights)]
        weights[len(numbers) :, i] = 0
        yield weights.copy()


def perceptron_rule(signs, scores, diagonal, cost):
    return cost * signs * (signs @ scores <= 0)


def passive_aggressive_rule(signs, scores, diagonal, cost):
    return signs * np.clip((1 - signs @ scores) / (signs @ signs * diagonal), 0, 0.7 * cost)


def one_step_svm_rule(signs, scores, diagonal, cost):
    targets = np.where(signs > 0, 1.0, -1.0)
    return targets * np.clip((1 - targets * scores) / diagonal, 0, 0.7 * cost)


@pytest.mark.parametrize(
    ("learner", "arguments", "rule"),
    [
        (tk.KernelPerceptron, {"average": False}, perceptron_rule),
        (tk.KernelPerceptron, {"average": True}, perceptron_rule),
        (tk.PassiveAggressive, {"C": 0.7}, passive_aggressive_rule),
        (tk.OnlineSVM, {"C": 0.7, "steps": 0}, one_step_svm_rule),
    ],
)
def test_each_rule_equals_its_definition(learner, arguments, rule):
    xs, labels = map(list, zip(*dict(STREAM[:80]).items(), strict=True))
    sample_weights = [1.0 + i % 3 / 2 for i in range(len(xs))]
    class_weight = {"place": 2.0}
    model = learner(tk.kernels.PTK(), bias=0.25, class_weight=class_weight, **arguments)
    gram = model.kernel.gram(xs) + 0.25
    costs = [w * class_weight.get(y, 1) for w, y in zip(sample_weights, labels, strict=True)]
    history = []
    for i, weights in enumerate(slow_weights(rule, gram, labels, costs)):
        history.append(weights)
        model.learn_one(xs[i], labels[i], sample_weights[i])
        expected = (np.mean(history, axis=0) if arguments.get("average") else weights) @ gram[-1]
        (scores,) = model.engine.score_many([xs[-1]], 1)  # Before class weights shift them.
        np.testing.assert_allclose(scores, expected[: len(scores)], atol=1e-5)


def test_with_enough_steps_the_svm_is_optimal_for_every_class_even_a_late_one():
    examples = list(dict(STREAM[:40]).items())
    model = trained(tk.OnlineSVM(C=2, steps=500, budget=None), [*examples, (novel(0), "late")])
    supports = supports_of(model)
    for slot, x in enumerate(supports.views):
        scores = model.decision_one(x)
        for output, label in enumerate(model.classes):
            sign = 1 if dict(examples).get(x, "late") == label else -1
            dual, margin = sign * supports.used.weights[output, slot], sign * scores[label]
            assert 0 <= dual <= 2
            assert dual == 2 or margin > 0.995
            assert dual == 0 or margin < 1.005


@each_classifier
def test_before_any_learning(learner):
    model = learner()
    assert model.predict_one(TREES[0]) is None
    assert model.predict_proba_one(TREES[0]) == model.decision_one(TREES[0]) == {}
    assert model.predict_many(TREES[:2]) == [None, None]


@each_classifier
def test_it_learns_within_a_budget_and_its_answers_agree(learner):
    model, right = learner(tk.kernels.SST(), budget=100), []
    for x, y in STREAM:
        label, probabilities = model.predict_one(x), model.predict_proba_one(x)
        if probabilities:
            assert label == max(probabilities, key=probabilities.get)
            assert list(probabilities) == list(model.decision_one(x)) == model.classes
            assert sum(probabilities.values()) == pytest.approx(1)
        right.append(label == y)
        model.learn_one(x, y)
        assert len(model.support) <= 100
    assert np.mean(right[-100:]) > 2 / 6  # Twice chance.


@pytest.mark.parametrize("kernel", [tk.kernels.SST(), tk.kernels.PTK()])
@each_classifier
def test_predicting_then_learning_is_one_pass(learner, kernel, monkeypatch):
    model, passes, run = trained(learner(kernel, budget=30)), [], DagIndex.run

    def counted(self, tree, tasks, *out):
        passes.append(bool(tasks & COMPARE))
        return run(self, tree, tasks, *out)

    monkeypatch.setattr(DagIndex, "run", counted)
    for i, (x, y) in enumerate(STREAM[100:130]):
        if i % 5 == 0:  # After a run of plain predictions the weighted pass takes over.
            for other in TREES[:4]:
                model.predict_one(other)
        passes.clear()
        model.predict_one({"tree": str(x)})
        model.predict_proba_one({"tree": x})
        model.learn_one({"tree": str(x)}, y)
        assert sum(passes) == 1


def test_a_dict_that_is_changed_in_place_is_read_again():
    model, x = trained(tk.OnlineSVM()), {"tree": TREES[200]}
    model.predict_one(x)
    x["tree"] = TREES[201]
    assert model.decision_one(x) == pytest.approx(trained(tk.OnlineSVM()).decision_one(TREES[201]))


@each_classifier
def test_many_at_once_equals_one_at_a_time(learner):
    model, xs = trained(learner(bias=0.3)), TREES[100:200]
    for threads in (1, 3):
        assert model.predict_many(xs, threads=threads) == [model.predict_one(x) for x in xs]
    for x, scores in zip(xs, model.decision_many(xs), strict=True):
        assert scores == pytest.approx(model.decision_one(x), abs=1e-12)
    frame = pd.DataFrame({"tree": map(str, xs)}, index=range(500, 600))
    assert model.predict_many(frame).to_dict() == dict(enumerate(model.predict_many(xs), 500))
    assert model.predict_proba_many(frame).loc[500].to_dict() == pytest.approx(
        model.predict_proba_one(xs[0])
    )
    with pytest.raises(tk.InputError, match="example 1"):
        model.predict_many([xs[0], "plain text"])


@each_classifier
def test_labels_of_any_kind_and_boolean_ones(learner):
    labels = ["a", 2, 2.5, ("b", 1), frozenset({3})]
    model = trained(learner(), list(zip(TREES, labels, strict=False)))
    assert model.classes == labels
    binary = trained(learner(), [(TREES[0], np.True_)])
    assert list(binary.predict_proba_one(TREES[1])) == [True, False]
    assert binary.predict_one(TREES[0]) is True


@pytest.mark.parametrize(
    ("x", "y", "w"),
    [
        (42, "a", 1),
        ("plain text", "a", 1),
        ({"vector": {"a": 1}}, "a", 1),
        ({"tree": "(S (A", "vector": {}}, "a", 1),
        ({"tree": novel(0), "vector": {"a": math.nan}}, "a", 1),
        ({"tree": tk.Tree("R", [tk.Tree("N", ["a"])] * 1100), "vector": {}}, "a", 1),
        *(({"tree": novel(0), "vector": {}}, y, 1) for y in (None, math.nan, ["a"], pd.NA)),
        *(({"tree": novel(0), "vector": {}}, "a", w) for w in (-1, math.nan, math.inf, "1", None)),
    ],
)
@each_classifier
def test_bad_input_is_refused_and_changes_nothing(learner, x, y, w):
    kernel = tk.kernels.SST(lam=1, normalize=False, on="tree") + tk.kernels.Linear(on="vector")
    model = trained(learner(kernel), [({"tree": x, "vector": {"b": 1}}, y) for x, y in STREAM[:5]])
    before = pickle.dumps(model)
    with pytest.raises(tk.InputError):
        model.learn_one(x, y, w)
    assert pickle.dumps(model) == before


@each_classifier
def test_sample_weights(learner):
    model = trained(learner())
    before = pickle.dumps(model)
    model.learn_one(TREES[200], "new", w=0)
    assert pickle.dumps(model) == before
    low_cost = {} if learner is tk.KernelPerceptron else {"C": 0.1}
    once, thrice = learner(**low_cost), learner(**low_cost)
    once.learn_one(TREES[0], "a")
    thrice.learn_one(TREES[0], "a", w=3)
    assert thrice.decision_one(TREES[0])["a"] == pytest.approx(3 * once.decision_one(TREES[0])["a"])


def test_balanced_weights_come_from_the_running_counts():
    model = tk.OnlineSVM(tk.kernels.ST(), C=0.01, class_weight="balanced")
    trained(model, [(f"(A a{i})", "common") for i in range(9)] + [("(B b)", "rare")])
    assert model.decision_one("(B b)")["rare"] == pytest.approx(0.01 * 10 / (2 * 1))


@pytest.mark.parametrize("labels", ["a", "ab"])
@each_classifier
def test_the_same_tree_again_and_again(learner, labels):
    model = learner(budget=None)
    trained(model, [(TREES[0], labels[i % len(labels)]) for i in range(500)])
    assert len(model.support) <= len(labels)
    assert all(map(math.isfinite, model.decision_one(TREES[0]).values()))
    assert all(map(math.isfinite, model.predict_proba_one(TREES[0]).values()))


@each_classifier
def test_learning_a_tree_with_no_fragments_does_no_harm(learner):
    model = trained(learner(tk.kernels.SST()))
    labels = model.predict_many(TREES[:50])
    model.learn_one("(word)", "place")
    assert set(model.decision_one("(word)").values()) == {0}
    assert np.mean(np.array(model.predict_many(TREES[:50])) == labels) > 0.9


def test_predicting_on_unseen_words_adds_nothing():
    model = trained(tk.OnlineSVM())
    for i in range(10):
        model.predict_one(novel(-i))
    before, size = pickle.dumps(model), model.support.nbytes
    tracemalloc.start()
    for i in range(1000):
        model.predict_one(novel(i))
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 50_000
    assert (pickle.dumps(model), model.support.nbytes) == (before, size)


@each_classifier
def test_under_a_budget_everything_levels_off(learner, tmp_path):
    model, sizes = learner(budget=50), []
    for i in range(1000, 4000):
        model.learn_one(novel(i), i % 7)
        if i % 1000 == 999:
            tk.save(model, tmp_path / "model")
            supports = supports_of(model)
            vocabulary = supports.index.inner.dag.arrays.labels[0, ENTRIES]
            memory = model.support.nbytes + supports.cache.lines.matrix.nbytes
            sizes.append([model.support.n_nodes, vocabulary, memory])
            sizes[-1].append((tmp_path / "model").stat().st_size)
    assert (np.array(sizes[-1]) <= 1.05 * np.array(sizes[0])).all()


def test_threads_may_predict_while_one_learns():
    model, stop, failures = trained(tk.OnlineSVM(budget=40)), threading.Event(), []

    def predict(ask):
        try:
            while not stop.is_set():
                assert np.isfinite(ask()).all()
        except BaseException as error:
            failures.append(error)

    asks = [
        lambda: list(model.predict_proba_one(TREES[0]).values()),
        lambda: list(model.decision_many(TREES[:40], threads=2)[-1].values()),
        lambda: model.support.score(TREES[1]),
    ]
    threads = [threading.Thread(target=predict, args=(ask,)) for ask in asks]
    for thread in threads:
        thread.start()
    try:
        trained(model, STREAM[100:200])
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures
    alone = trained(tk.OnlineSVM(budget=40), STREAM[:200])
    assert model.decision_one(TREES[-1]) == pytest.approx(alone.decision_one(TREES[-1]), abs=1e-6)


def test_prepare_runs_once_for_a_prediction_and_its_update():
    calls = []

    def parse(x):
        calls.append(x)
        return tk.Tree("S", x["text"].split())

    model = tk.OnlineSVM(prepare=parse)
    for text, y in [("who is it", "person"), ("where is it", "place")]:
        model.predict_one({"text": text})
        model.learn_one({"text": text}, y)
    assert len(calls) == 2
    assert model.predict_many([{"text": "who was it"}]) == ["person"]


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel": "ptk"},
        {"C": 0},
        {"steps": -1},
        {"bias": -1},
        {"budget": 0},
        {"budget": 2.5},
        {"class_weight": "even"},
        {"class_weight": {"a": -1}},
        {"prepare": 3},
    ],
)
def test_bad_arguments_are_refused_by_name(arguments):
    with pytest.raises(tk.InputError, match=f"{next(iter(arguments))}|class"):
        tk.OnlineSVM(**arguments)
