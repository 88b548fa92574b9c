"""Changing, cloning and copying a learner's parameters."""

import pytest
from river import drift

import online_tk as tk
from tests.learners.streams import (
    LEARNERS,
    SST,
    assert_consistent,
    contents,
    each,
    questions,
    reloaded,
    teach,
)

STREAM = questions(80)


@each(LEARNERS)
def test_a_smaller_budget_holds_at_once(learner):
    model = teach(learner(SST), STREAM[:40])
    support = model.support
    model.budget = 3
    assert len(support) == 3
    assert_consistent(teach(model, STREAM[40:]))
    assert len(support) <= 3


@pytest.mark.parametrize(
    "changes",
    [
        {"C": 0.01},
        {"steps": 0},
        {"half_life": 5},
        {"class_weight": "balanced"},
        {"eviction": "oldest"},
        {"budget_unit": "nodes"},
        {"drift_detector": drift.ADWIN()},
        {"prepare": tk.trees.Clean(lowercase=True)},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_mutated_model_is_the_one_that_its_file_holds(changes, tmp_path):
    model = teach(tk.OnlineSVM(SST, budget=30), STREAM[:40])
    unchanged = model.clone(include_attributes=True)
    model.mutate(changes)
    twin = reloaded(model, tmp_path)
    for each_model in model, twin, unchanged:
        teach(each_model, STREAM[40:])
    assert contents(model) == contents(twin) != contents(unchanged)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("kernel", tk.kernels.ST(), AttributeError),
        ("bias", 1.0, AttributeError),
        ("budget", 0, tk.InputError),
    ],
)
def test_what_cannot_be_set_is_refused_aloud(name, value, error):
    model = teach(tk.OnlineSVM(SST), STREAM[:10])
    before = contents(model)
    with pytest.raises(error, match=name):
        setattr(model, name, value)
    with pytest.raises(ValueError, match=name):
        model.mutate({name: value})
    assert contents(model) == before


@each(LEARNERS)
def test_a_clone_with_its_attributes_goes_on_alone(learner):
    model = teach(learner(SST, prepare=()), STREAM[:20])
    twin = model.clone(include_attributes=True)
    assert contents(twin) == contents(model)
    assert contents(teach(twin, STREAM[20:40])) != contents(model)
    assert len(model.clone({"budget": 2}, include_attributes=True).support) == 2
    assert model.clone().prepare == () and not model.clone().support
