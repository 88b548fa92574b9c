"""`correct`, `forget`, `relabel`, `neighbors_one` and `learn_many` on the kernel learners."""

import pickle

import numpy as np
import pandas as pd
import pytest
from river import compose, drift

import online_tk as tk
from tests.learners.streams import (
    CLASSIFIERS,
    LEARNERS,
    SST,
    accuracy,
    assert_consistent,
    contents,
    each,
    questions,
    reloaded,
    teach,
)

SECRET = {"id": "t-7", "text": "Zyxwar lost a card", "tree": "(S (N zyxwar) (V lost) (N card))"}
PROBES = [x for x, _ in questions(20, seed=9)]


@pytest.mark.parametrize("x", [SECRET, {"id": "t-7"}, SECRET["tree"]], ids=["whole", "id", "tree"])
@each(LEARNERS)
def test_a_forgotten_example_is_nowhere(learner, x):
    watched = {} if learner is tk.OneClassSVM else {"drift_detector": drift.ADWIN()}
    model = teach(learner(SST, **watched), [*questions(30), (SECRET, "place"), (SECRET, "time")])
    assert b"Zyxwar" in contents(model)
    assert model.forget(x)
    for data in contents(model), pickle.dumps(model):
        assert b"yxwar" not in data and b"t-7" not in data
    assert not model.forget(x)
    assert_consistent(teach(model, questions(40)[30:]))


def test_a_ranker_forgets_a_candidate_and_goes_on():
    ranker = tk.Ranker(SST)
    ranker.learn_one([SECRET, *PROBES[:3]], [1, 0, 0, 0])
    assert ranker.forget({"id": "t-7"}) and b"yxwar" not in contents(ranker)
    ranker.learn_one(PROBES[:4], [0, 0, 0, 1])
    assert np.argmax(ranker.predict_one(PROBES[:4])) == 3


@each([tk.OnlineSVM, tk.PassiveAggressive])
def test_a_correction_replaces_a_wrong_label(learner):
    model = teach(learner(), questions(200))
    right = 0
    for x, y in questions(20, seed=5, noise=0):
        model.learn_one(x, "place" if y == "time" else "time")
        model.correct(x, y)
        right += model.predict_one(x) == y
    assert right >= 19


def test_a_refused_correction_forgets_nothing():
    model = teach(tk.OnlineSVM(SST), [(SECRET, "place")])
    before = contents(model)
    with pytest.raises(tk.InputError, match="label"):
        model.correct(SECRET, None)
    assert contents(model) == before


def test_regression_and_label_sets_take_corrections():
    svr = tk.OnlineSVR(SST)
    labels = tk.MultiLabelSVM(SST)
    for model, wrong, right in (svr, 3.0, -1.0), (labels, ["a"], ["b"]):
        model.learn_one(SECRET, wrong)
        model.correct(SECRET, right)
        assert [neighbor.label for neighbor in model.neighbors_one(SECRET)] == [right]


@each([*CLASSIFIERS, tk.MultiLabelSVM])
def test_renaming_changes_no_score(learner):
    model = teach(learner(SST), questions(60))
    before = model.decision_one(PROBES[0])
    swap = {"person": "place", "place": "person", "time": 7}
    model.relabel(swap)
    after = model.decision_one(PROBES[0])
    assert after == pytest.approx({swap.get(y, y): score for y, score in before.items()})


@each(CLASSIFIERS)
def test_merged_and_dropped_classes(learner, tmp_path):
    stream = [
        (x, "Place" if y == "place" and i % 2 else y) for i, (x, y) in enumerate(questions(500))
    ]
    model = teach(learner(SST, drift_detector=drift.ADWIN()), [(SECRET, "junk"), *stream])
    model.relabel({"Place": "place", "junk": None})
    assert sorted(model.classes) == sorted({y for _, y in questions(500)})
    assert b"yxwar" not in contents(model)
    assert_consistent(model)
    test = questions(200, seed=8, noise=0)
    never_mistyped = teach(learner(SST), questions(500))
    assert accuracy(model, test) > accuracy(never_mistyped, test) - 0.05
    assert_consistent(teach(reloaded(model, tmp_path), questions(20)))


def test_a_linear_model_and_a_multi_label_one_merge_and_drop():
    linear = teach(tk.OnlineSVM(SST), questions(100)).linearize(200)
    for model in linear, teach(tk.MultiLabelSVM(SST), questions(100)):
        model.relabel({"person": "place", "time": None})
        assert not {"person", "time"} & model.predict_proba_one(PROBES[0]).keys()
        people = [x for x, y in questions(100) if y == "person"]
        classes = set(model.classes) - {"named"}
        best = [max(classes, key=model.decision_one(x).get) for x in people]
        assert best.count("place") > 0.7 * len(people)


def test_dropping_every_class_leaves_a_model_that_learns():
    model = teach(tk.OnlineSVM(SST), questions(20))
    model.relabel(dict.fromkeys(model.classes))
    assert model.predict_one(PROBES[0]) is None
    assert teach(model, [(SECRET, "new")]).predict_one(SECRET) == "new"


@pytest.mark.parametrize("changes", [{"nobody": "x"}, {"person": []}, ["person"]], ids=str)
def test_a_bad_relabelling_changes_nothing(changes):
    model = teach(tk.OnlineSVM(SST), questions(20))
    before = contents(model)
    with pytest.raises(tk.InputError):
        model.relabel(changes)
    assert contents(model) == before


@pytest.mark.parametrize("keep_text", [True, False])
def test_neighbours_are_the_supports_with_the_highest_cosine(keep_text, tmp_path):
    kernel = tk.kernels.SST(normalize=False)
    model = tk.PassiveAggressive(kernel, C=1e-3, bias=0.5, keep_text=keep_text)
    stream = list(dict(questions(30)).items())
    for n, (tree, y) in enumerate(stream):
        model.learn_one({"id": n, "text": f"number {n}", "tree": tree}, y)
    found = reloaded(model, tmp_path).neighbors_one(PROBES[0], 3)
    cosines = SST.gram(PROBES[:1], [tree for tree, _ in stream])[0]
    assert [neighbor.similarity for neighbor in found] == pytest.approx(sorted(cosines)[:-4:-1])
    for neighbor in found:
        assert (neighbor.tree, neighbor.label) == stream[neighbor.id]
        assert neighbor.text == (f"number {neighbor.id}" if keep_text else None)


@each(CLASSIFIERS)
def test_learn_many_is_learn_one_for_each(learner):
    trees, labels = zip(*questions(80), strict=True)
    weights = [n % 3 for n in range(80)]
    one = learner(SST, budget=30)
    for x, y, w in zip(trees, labels, weights, strict=True):
        one.learn_one(x, y, w)
    many = one.clone()
    many.learn_many(trees[:50], labels[:50], weights[:50])
    many.learn_many(pd.DataFrame({"tree": trees[50:]}), pd.Series(labels[50:]), weights[50:])
    assert contents(many) == contents(one)


def test_learn_many_in_a_river_pipeline():
    trees, labels = zip(*questions(20), strict=True)
    model = tk.OnlineSVM(SST)
    (compose.Select("tree") | model).learn_many(pd.DataFrame({"tree": trees}), pd.Series(labels))
    assert contents(model) == contents(teach(model.clone(), questions(20)))


def test_learn_many_learns_nothing_of_a_batch_with_a_bad_example():
    model = teach(tk.OnlineSVM(tk.kernels.SST(1.0, normalize=False)), questions(10))
    before = contents(model)
    too_large = tk.Tree("S", [tk.Tree("N", ["a"])] * 200)
    with pytest.raises(tk.InputError, match="example 15"):
        model.learn_many([*PROBES[:15], too_large], ["a"] * 16)
    assert contents(model) == before
