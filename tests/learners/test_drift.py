"""What a learner does when its drift detector alarms."""

import itertools
import math
import random

import numpy as np
import pytest
from river import base, drift

import online_tk as tk
from online_tk.engines import drift as watch
from tests.learners.streams import (
    CLASSIFIERS,
    SST,
    SUPERVISED,
    accuracy,
    assert_consistent,
    contents,
    each,
    questions,
    reloaded,
    supports_of,
    teach,
)

SWAP = ("reason", "time")
STREAM = list(tk.datasets.Drift(questions(1200), at=700, swap=SWAP))
DETECTORS = [
    drift.ADWIN(delta=0.01),
    drift.KSWIN(seed=0),
    drift.PageHinkley(),
    drift.NoDrift(),
    drift.DummyDriftDetector(t_0=20),
    *(getattr(drift.binary, name)() for name in drift.binary.__all__),
]


def alarm_at(n):
    return drift.DummyDriftDetector(t_0=n)


@pytest.mark.parametrize(
    ("learner", "budget"), [*((learner, None) for learner in CLASSIFIERS), (tk.OnlineSVM, 120)]
)
def test_it_recovers_the_swapped_classes_and_keeps_the_others(learner, budget):
    seen, later = STREAM[:830], STREAM[830:]
    adaptive = teach(learner(SST, budget=budget, drift_detector=alarm_at(800)), seen)
    plain = teach(learner(SST, budget=budget), seen)
    restarted = teach(learner(SST, budget=budget), seen[700:])
    changed = [(x, y) for x, y in later if y in SWAP]
    unchanged = [(x, y) for x, y in later if y not in SWAP]
    assert (adaptive.drift_alarms, plain.drift_alarms) == (1, 0)
    assert accuracy(adaptive, changed) > accuracy(plain, changed) + 0.1
    assert accuracy(adaptive, unchanged) > accuracy(restarted, unchanged) + 0.05
    assert len(adaptive.support) <= (budget or math.inf)
    assert_consistent(adaptive)


@pytest.mark.parametrize("budget", [None, 12])
@each(CLASSIFIERS)
def test_a_real_detector_follows_one_change_after_another(learner, budget):
    cautious = {tk.OnlineSVM: {"C": 0.02}, tk.PassiveAggressive: {"C": 0.002}}.get(learner, {})
    model = learner(SST, budget=budget, drift_detector=drift.binary.HDDMW(), **cautious)
    for turn, labels in enumerate(["abc", "bac", "abc", "cba"]):
        meanings = dict(zip(["cats", "dogs", "cars"], labels, strict=True))
        stream = topics(300 * turn, 300, meanings)
        assert accuracy(teach(model, stream[:100]), stream[100:130]) == 1
        teach(model, stream[100:])
    assert model.drift_alarms >= 3
    assert_consistent(model)


@each(SUPERVISED)
def test_false_alarms_change_nothing(learner):
    nervous = teach(learner(SST, budget=100, drift_detector=alarm_at(7)), questions(600))
    calm = teach(learner(SST, budget=100), questions(600))
    assert nervous.drift_alarms == 600 // 7
    assert np.array_equal(supports_of(nervous).used.weights, supports_of(calm).used.weights)


def test_a_burst_of_one_class_is_no_new_meaning():
    """Some of the burst's examples look like another class, but most are still known."""
    rng = random.Random(0)
    usual = [(f"{y} number {n}", y) for n, y in enumerate(rng.choices(["red", "blue"], k=400))]
    burst = [(f"{'red' if n % 5 == 0 else 'blue'} number {n}", "blue") for n in range(400, 460)]
    assert teach(tk.TableSVM(), usual + burst).drift_alarms == 0


def topics(start, n, meanings):
    """Trees on several topics in turn, each with a word of its own."""
    turns = zip(range(start, start + n), itertools.cycle(meanings.items()))
    return [(f"(S (T {topic}) (U {topic}) (W w{i}))", y) for i, (topic, y) in turns]


def test_only_the_contradicted_part_of_a_class_is_shed():
    old = {"cats": "pet", "dogs": "pet", "cars": "thing", "rain": "weather"}
    model = tk.OnlineSVM(SST, C=0.1, drift_detector=alarm_at(320))
    teach(model, topics(0, 200, old) + topics(200, 119, old | {"dogs": "thing"}))

    def old_pets():
        supports = supports_of(model)
        backing = (supports.used.weights[0] > 0) & (supports.used.arrivals < 200)
        return {supports.views[slot].leaves()[0] for slot in np.flatnonzero(backing)}

    assert old_pets() == {"cats", "dogs"}
    teach(model, topics(319, 1, old))
    assert old_pets() == {"cats"}
    assert accuracy(model, topics(400, 4, old | {"dogs": "thing"})) == 1


def test_with_two_classes_contradicted_supports_go():
    model = tk.OnlineSVM(SST, C=0.1, drift_detector=alarm_at(230))
    teach(model, topics(0, 200, {"cats": 0, "dogs": 1}) + topics(200, 30, {"cats": 1, "dogs": 0}))
    assert supports_of(model).used.arrivals.min() >= 200
    assert accuracy(model, topics(300, 2, {"cats": 1, "dogs": 0})) == 1


@pytest.mark.parametrize(
    ("learner", "old", "new"),
    [
        (tk.OnlineSVR, {"cats": 1.0, "dogs": 2.0, "cars": 0.0}, {"dogs": 0.5}),
        (tk.MultiLabelSVM, {"cats": ["a"], "dogs": ["a", "b"], "cars": ["c"]}, {"dogs": ["a"]}),
        (
            tk.MultiLabelSVM,
            {"cats": ["a"], "dogs": ["a", "b"], "cars": ["c"]},
            {"cars": ["c", "b"]},
        ),
    ],
)
def test_regression_and_several_labels(learner, old, new):
    def errors(detector):
        model = learner(SST, C=0.1, drift_detector=detector)
        for x, y in topics(0, 300, old) + topics(300, 45, old | new):
            model.learn_one(x, y)
        assert_consistent(model)
        said = [(model.predict_one(x), y) for x, y in topics(400, 3, old | new)]
        if learner is tk.OnlineSVR:
            return sum(abs(number - y) > 0.5 for number, y in said)
        return sum({label for label in flags if flags[label]} != set(y) for flags, y in said)

    assert errors(alarm_at(345)) == 0 < errors(None)


def test_the_fall_is_the_likeliest_by_the_definition():
    def log_likelihood(hits):
        rate = np.mean(hits)
        return sum(math.log(rate if hit else 1 - rate) for hit in hits)

    rng = np.random.default_rng(0)
    for _ in range(20):
        hits = np.concatenate([rng.random(40) < 0.8, rng.random(20) < 0.3]).astype(float)
        gains = {
            at: log_likelihood(hits[:at]) + log_likelihood(hits[at:]) - log_likelihood(hits)
            for at in range(10, 60)
            if hits[:at].mean() > hits[at:].mean()
        }
        at = max(gains, key=gains.get)
        found = watch._change_point(hits[10:], hits[:10].sum(), 10)
        assert found == pytest.approx((at - 10, hits[:at].mean(), gains[at]))


@pytest.mark.parametrize("detector", DETECTORS, ids=lambda detector: type(detector).__name__)
def test_any_detector_is_fed_the_mistakes_and_saved(detector, tmp_path):
    model, outside, alarms = tk.PassiveAggressive(SST, drift_detector=detector), detector.clone(), 0
    for x, y in STREAM[600:800]:
        outside.update(model.predict_one(x) != y)
        alarms += outside.drift_detected
        model.learn_one(x, y)
    loaded = reloaded(model, tmp_path)
    assert model.drift_alarms == loaded.drift_alarms == alarms
    assert repr(loaded.drift_detector) == repr(detector)
    teach(loaded, STREAM[800:810])


def test_learners_do_not_share_a_detector():
    detector = drift.ADWIN()
    model = teach(tk.OnlineSVM(SST, drift_detector=detector), STREAM[:50])
    assert model.drift_detector is detector
    assert detector.width == 0
    with pytest.raises(AttributeError):
        model.drift_alarms = 0


def test_a_binary_detector_gets_booleans():
    seen = set()

    class Recorder(base.BinaryDriftDetector):
        def update(self, x):
            seen.add(repr(x))

    teach(tk.MultiLabelSVM(SST, drift_detector=Recorder()), STREAM[:100])
    assert seen == {"True", "False"}


@each(SUPERVISED)
def test_the_window_is_bounded_and_a_review_goes_on_after_a_load(learner, tmp_path):
    model = learner(SST, budget=80, half_life=2000, drift_detector=alarm_at(705))
    twin = reloaded(teach(model, STREAM[:710]), tmp_path)
    assert len(twin.drift.window) == watch.WINDOW
    assert contents(teach(twin, STREAM[710:900])) == contents(teach(model, STREAM[710:900]))
    assert_consistent(model)


@pytest.mark.parametrize("detector", ["adwin", drift.ADWIN, tk.OnlineSVM()])
def test_what_is_not_a_detector_is_refused(detector):
    with pytest.raises(tk.InputError, match="drift_detector must be"):
        tk.OnlineSVM(drift_detector=detector)
