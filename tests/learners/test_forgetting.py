"""`half_life`, against references that shrink every weight at every step."""

import numpy as np
import pytest

import online_tk as tk
from tests.learners.streams import (
    CLASSIFIERS,
    LEARNERS,
    SST,
    accuracy,
    assert_consistent,
    best_hinge_duals,
    contents,
    each,
    questions,
    reloaded,
    supports_of,
    teach,
)

A, B = "(S (A a))", "(T (B b))"


def test_what_an_example_taught_halves():
    model = tk.OneClassSVM(SST, C=0.5, half_life=10)
    model.learn_one(A)
    for _ in range(29):
        model.learn_one(B)
    assert 1 - model.score_one(A) == pytest.approx(0.5 / 8)


def slow_perceptron(gram, labels, half_life, average):
    current, mean = np.zeros((2, 6, len(labels)))
    for n, y in enumerate(labels):
        scores = current[: max(labels[: n + 1]) + 1] @ gram[n]
        others = np.where(np.arange(len(scores)) == y, -np.inf, scores)
        if scores[y] - (others.max() if len(scores) > 1 else 0) <= 1e-3:
            current[y, n] += 1
            current[others.argmax(), n] -= len(scores) > 1
        mean += (current - mean) / min(n + 1, half_life / 4)
        current, mean = np.array([current, mean]) * 0.5 ** (1 / half_life)
    return mean if average else current


def slow_passive_aggressive(gram, labels, half_life):
    weights = np.zeros((6, len(labels)))
    for n, y in enumerate(labels):
        scores = weights[: max(labels[: n + 1]) + 1] @ gram[n]
        others = np.where(np.arange(len(scores)) == y, -np.inf, scores)
        rivalled = len(scores) > 1
        loss = max(1 - scores[y] + (others.max() if rivalled else 0), 0)
        step = min(loss / (1 + rivalled), 1.0)
        weights[y, n] += step
        weights[others.argmax(), n] -= step * rivalled
        weights *= 0.5 ** (1 / half_life)
    return weights


@pytest.mark.parametrize("rule", ["plain", "averaged", "passive-aggressive"])
def test_equal_to_shrinking_every_weight_at_every_step(rule, monkeypatch):
    monkeypatch.setattr("online_tk.engines.machine.machine._FADED", 1e-12)
    trees, names = zip(*questions(400), strict=True)  # 50 half-lives: the unit is reset on the way.
    labels = [list(dict.fromkeys(names)).index(name) for name in names]
    gram = SST.gram(trees)
    if rule == "passive-aggressive":
        model = tk.PassiveAggressive(SST, C=1, bias=0, half_life=8)
        weights = slow_passive_aggressive(gram, labels, 8)
    else:
        model = tk.KernelPerceptron(SST, average=rule == "averaged", bias=0, half_life=8)
        weights = slow_perceptron(gram, labels, 8, rule == "averaged")
    teach(model, zip(trees, labels, strict=True))
    found = [list(model.decision_one(tree).values()) for tree in trees[-40:]]
    np.testing.assert_allclose(found, gram[-40:] @ weights.T, atol=1e-5)


def test_the_svm_is_the_batch_svm_with_costs_that_fade():
    stream = [(x, y in ("person", "place", "time")) for x, y in questions(80)]
    model = teach(tk.OnlineSVM(SST, C=2, steps=3000, bias=0, half_life=20), stream)
    kept = supports_of(model).used.arrivals  # Those that it let go are not there to be revisited.
    trees, labels = zip(*(stream[n] for n in kept), strict=True)
    gram, signs = SST.gram(trees), np.where(labels, 1, -1)
    duals = best_hinge_duals(gram * np.outer(signs, signs), 2 * 0.5 ** ((79 - kept) / 20))
    found = [model.decision_one(tree)[True] * 2 ** (1 / 20) for tree in trees]
    assert len(kept) > 50
    np.testing.assert_allclose(found, gram @ (signs * duals), atol=0.02)


@each(LEARNERS)
def test_forgetting_alone_bounds_the_model_and_survives_a_save(learner, tmp_path):
    stream = questions(400)
    model = teach(learner(SST, budget=None, half_life=4), stream[:300])
    twin = reloaded(model, tmp_path)
    assert contents(teach(twin, stream[300:])) == contents(teach(model, stream[300:]))
    assert len(model.support) < 70
    assert_consistent(model)


@each(CLASSIFIERS)
def test_no_underflow_on_a_stream_with_no_mistakes(learner):
    model, right = learner(SST, half_life=2), []
    for x, y in [(A, "a"), (B, "b")] * 1200:  # 2 ** -1200 is less than any float.
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    assert all(right[10:])
    assert 1e-5 < model.decision_one(A)["a"] < 10


def test_a_score_halves_in_a_half_life():
    model = teach(tk.KernelPerceptron(SST, average=False, half_life=1000), [(A, "a")])
    before = model.decision_one(A)["a"]
    teach(model, [(tk.Tree("leaf"), "a")] * 1000)  # A single leaf, of which SST sees nothing.
    assert model.decision_one(A)["a"] == pytest.approx(before / 2)


@each(CLASSIFIERS)
def test_a_half_life_follows_a_change_of_meaning(learner):
    before, after = [(A, "a"), (B, "b")], [(A, "b"), (B, "a")]
    cautious = {tk.OnlineSVM: {"C": 0.01}, tk.PassiveAggressive: {"C": 0.002}}.get(learner, {})
    forgetful, plain = (
        teach(learner(SST, half_life=half_life, **cautious), before * 100 + after * 30)
        for half_life in (20, None)
    )
    assert (accuracy(forgetful, after), accuracy(plain, after)) == (1, 0)


@pytest.mark.parametrize("half_life", [0, 0.5, -1, float("nan"), float("inf"), "10"])
def test_a_bad_half_life_is_refused(half_life):
    with pytest.raises(tk.InputError, match="half_life"):
        tk.OnlineSVM(half_life=half_life)
