"""Regression, novelty detection and several labels an example."""

import numpy as np
import pandas as pd
import pytest
from river import anomaly, checks, drift, evaluate, metrics, preprocessing
from scipy.optimize import minimize
from sklearn.metrics import roc_auc_score

import online_tk as tk
from tests.learners.streams import (
    CLASSES,
    SST,
    best_hinge_duals,
    contents,
    each,
    questions,
    reloaded,
    supports_of,
    teach,
)

LEARNERS = [tk.OnlineSVR, tk.OneClassSVM, tk.MultiLabelSVM]
TREES = [tree for tree, _ in questions(300)]
A, B = "(S (A a))", "(T (B b))"


def best_duals(gram, targets, C, epsilon):
    """The dual of ε-insensitive regression, with each variable split into two signs."""
    n = len(targets)

    def cost(parts):
        duals = parts[:n] - parts[n:]
        slope = gram @ duals - targets
        value = duals @ gram @ duals / 2 - targets @ duals + epsilon * parts.sum()
        return value, np.concatenate([slope, -slope]) + epsilon

    found = minimize(cost, np.zeros(2 * n), jac=True, bounds=[(0, C)] * (2 * n), tol=1e-13).x
    return found[:n] - found[n:]


def test_svr_reaches_the_batch_solution_on_what_it_keeps():
    model = tk.OnlineSVR(SST, C=1, epsilon=0.1, steps=5000, bias=1)
    for tree in TREES[:50]:
        model.learn_one(tree, len(tree) / 10)
    trees = supports_of(model).views
    targets, gram = np.array([len(tree) / 10 for tree in trees]), SST.gram(trees) + 1
    wanted = gram @ best_duals(gram, targets, 1, 0.1)
    assert len(trees) > 30
    np.testing.assert_allclose(model.predict_many(trees), wanted, atol=0.02)


def test_svr_keeps_nothing_inside_its_tube_and_weighs_errors():
    model = tk.OnlineSVR(SST, C=1, epsilon=0.5, bias=0)
    assert model.predict_one(A) == 0.0
    model.learn_one(A, 0.4)
    assert not len(model.support)
    model.learn_one(A, -100, w=3)
    model.learn_one(B, 1)
    assert model.predict_many([A, B]) == pytest.approx([-3, 0.5])


def test_svr_inside_rivers_target_scaler():
    stream = [({"tree": tree}, 1e6 + 1e3 * len(tree)) for tree in TREES]
    model = preprocessing.TargetStandardScaler(tk.OnlineSVR(budget=100))
    evaluate.progressive_val_score(stream[:200], model, metrics.R2())
    assert evaluate.progressive_val_score(stream[200:], model, metrics.R2()).get() > 0.5


def test_one_class_reaches_the_batch_solution():
    trees, model = TREES[:60], tk.OneClassSVM(SST, C=0.1, steps=500)
    for tree in trees:
        model.learn_one(tree)
    gram = SST.gram(trees)
    duals = best_hinge_duals(gram, 0.1)
    np.testing.assert_allclose(model.score_many(trees), 1 - gram @ duals, atol=0.03)


def test_one_class_spots_a_held_out_class():
    model, stream = tk.OneClassSVM(SST, budget=100), questions(700, noise=0.0)
    assert model.score_one(A) == 1.0
    teach(model, [(x, y) for x, y in stream[:400] if y != "reason"])
    trees, labels = zip(*stream[400:], strict=True)
    assert roc_auc_score(np.equal(labels, "reason"), model.score_many(trees)) > 0.7


def test_one_class_inside_rivers_quantile_filter():
    model = anomaly.QuantileFilter(tk.OneClassSVM(SST), q=0.95, protect_anomaly_detector=False)
    for tree in TREES[:200]:
        model.learn_one(tree)
    assert model.classify(model.score_one(A))
    assert np.mean([model.classify(model.score_one(tree)) for tree in TREES[200:]]) < 0.1


def test_each_label_reaches_its_own_batch_solution_on_what_is_kept():
    classes, groups = dict(questions(60)), {"a": ("person", "place"), "b": ("time", "place")}
    model = tk.MultiLabelSVM(SST, C=1, steps=500, bias=0)
    for tree, y in classes.items():
        model.learn_one(tree, {label: y in group for label, group in groups.items()})
    trees = supports_of(model).views
    gram = SST.gram(trees)
    assert len(trees) > 40
    for label, group in groups.items():
        signs = np.array([1 if classes[tree] in group else -1 for tree in trees])
        wanted = gram @ (signs * best_hinge_duals(gram * np.outer(signs, signs), 1))
        found = [model.decision_one(tree)[label] for tree in trees]
        np.testing.assert_allclose(found, wanted, atol=0.02)


def test_multi_label_probabilities_fit_its_predictions():
    model = tk.MultiLabelSVM(SST)
    assert model.predict_one(A) == model.predict_proba_one(A) == {}
    stream, sure, right = questions(500), [], []
    teach(model, stream[:100])
    assert set(model.classes) == {*CLASSES, "named"}
    for x, y in stream[100:]:
        chances, said = model.predict_proba_one(x), model.predict_one(x)
        assert said == {label: max(p, key=p.get) for label, p in chances.items()}
        sure += [max(chances[label].values()) for label in CLASSES]
        right += [said[label] == (y == label) for label in CLASSES]
        teach(model, [(x, y)])
    assert np.mean(right) > 0.9
    assert np.mean(sure) == pytest.approx(np.mean(right), abs=0.05)


@pytest.mark.parametrize("y", [["a"], ("a", "a"), {"a"}, "a", {"a": 1}, {"a": np.True_}], ids=repr)
def test_ways_to_give_labels(y):
    model = tk.MultiLabelSVM(SST)
    model.learn_one(B, [])
    model.learn_one(B, ["b"])
    model.learn_one(A, y)
    assert model.predict_many([A, B]) == [{"b": False, "a": True}, {"b": True, "a": False}]


@pytest.mark.parametrize("multilabel", [False, True])
def test_kelp_lines_with_several_labels(multilabel, tmp_path):
    (tmp_path / "a.klp").write_text(f"a b |BT:t| {A} |ET|\nb |BT:t| {B} |ET|\n")
    model = tk.MultiLabelSVM(SST)
    for x, y in tk.read(tmp_path / "a.klp", multilabel=multilabel):
        model.learn_one(x, y)
    assert model.predict_many([A, B]) == [{"a": True, "b": True}, {"a": False, "b": True}]


BAD = [
    *((tk.OnlineSVR, (A, y)) for y in (None, "3", float("nan"), float("inf"), 1e300, [1])),
    *((tk.MultiLabelSVM, (A, y)) for y in (None, ["new", None], [["a"]], {"new": True, "a": 0.5})),
    *((tk.MultiLabelSVM, (A, y)) for y in ({"a": "yes"}, list(range(1001)))),
    (tk.OnlineSVR, (42, 1.0)),
    (tk.OnlineSVR, (A, 1.0, -1)),
    (tk.MultiLabelSVM, ("plain text", ["new"])),
    (tk.MultiLabelSVM, (A, ["new"], float("nan"))),
    (tk.OneClassSVM, (42,)),
]


@pytest.mark.parametrize(("learner", "arguments"), BAD)
def test_bad_input_leaves_the_model_as_it_was(learner, arguments):
    model = teach(learner(SST), questions(10))
    before = contents(model)
    with pytest.raises(tk.InputError):
        model.learn_one(*arguments)
    assert contents(model) == before


@pytest.mark.parametrize(
    ("learner", "ys"),
    [(tk.OnlineSVR, [(1,), (-1,)]), (tk.MultiLabelSVM, [("a",), ("b",)]), (tk.OneClassSVM, [()])],
)
def test_no_weight_changes_nothing_and_repeats_share_a_support(learner, ys):
    model = learner(SST, budget=None)
    before = contents(model)
    model.learn_one(A, *ys[0], w=0)
    assert contents(model) == before
    for y in ys * 100:
        model.learn_one(A, *y)
    assert 1 <= len(model.support) <= len(ys)
    assert np.abs(model.support.score(A)).max() < 2


@each(LEARNERS)
def test_a_loaded_model_goes_on_as_the_original(learner, tmp_path):
    assert type(reloaded(learner(), tmp_path)) is learner
    model = teach(learner(budget=30), questions(120)[:60])
    twin = reloaded(model, tmp_path)
    assert contents(teach(twin, questions(120)[60:])) == contents(teach(model, questions(120)[60:]))


@each(LEARNERS)
def test_a_data_frame_keeps_its_index(learner):
    model, verb = teach(learner(SST), questions(40)), "predict"
    verb = "score" if learner is tk.OneClassSVM else verb
    found = getattr(model, f"{verb}_many")(pd.DataFrame({"tree": [A, str(TREES[0])]}, [7, 9]))
    row = found.loc[9].to_dict() if learner is tk.MultiLabelSVM else found.loc[9]
    assert row == pytest.approx(getattr(model, f"{verb}_one")(TREES[0]))


def test_check_estimator_on_the_regressor():
    checks.check_estimator(tk.OnlineSVR(tk.kernels.RBF(gamma=0.1), budget=50))


@each(LEARNERS)
def test_rivers_checks_on_trees(learner, monkeypatch):
    """River's own data for detectors and for several labels would have to be downloaded."""
    targets = {
        tk.OnlineSVR: lambda n, tree: len(tree) / 10,
        tk.MultiLabelSVM: lambda n, tree: {"long": len(tree) > 40, "odd": bool(n % 2)},
        tk.OneClassSVM: lambda n, tree: len(tree) < 4,
    }[learner]
    trees = [tk.Tree(f"X{n}", ["x"]) if n % 10 == 9 else tree for n, tree in enumerate(TREES[:60])]
    stream = [({"tree": tree}, targets(n, tree)) for n, tree in enumerate(trees)]
    monkeypatch.setattr(checks, "_yield_datasets", lambda model, scale=1: [stream])
    options = {} if learner is tk.OneClassSVM else {"drift_detector": drift.ADWIN()}
    model, ran = learner(budget=20, **options), set()
    for check in checks.yield_checks(model):
        if not check.__name__.endswith(("emerging_features", "disappearing_features")):
            check(model.clone())
            ran.add(check.__name__)
    assert {"check_learn_one", "check_pickling", "check_bounded_memory_growth"} <= ran
