"""A step that is cut short is whole or undone, and a file that would not load is not written."""

import copy
import functools
import itertools
import os
import random
import signal
import sys
import threading
from pathlib import Path

import pytest
from river import drift

import online_tk as tk
from tests.learners.streams import SST, contents, questions, reloaded, supports_of, teach

SOURCE = str(Path(tk.__file__).parent)
STREAM = questions(14)
MODELS = {
    "OnlineSVM": lambda: tk.OnlineSVM(budget=5, half_life=9, drift_detector=drift.ADWIN()),
    "CuttingPlaneSVM": lambda: tk.CuttingPlaneSVM(SST, budget=60, budget_unit="nodes"),
    "KernelPerceptron": lambda: tk.KernelPerceptron(SST, budget=4, eviction="random", seed=1),
    "PassiveAggressive": lambda: tk.PassiveAggressive(SST + tk.kernels.ST(), budget=4),
    "OnlineSVR": lambda: tk.OnlineSVR(SST, budget=5),
    "MultiLabelSVM": lambda: tk.MultiLabelSVM(SST, budget=5),
    "OneClassSVM": lambda: tk.OneClassSVM(SST, budget=5),
    "NoveltyDetector": lambda: tk.NoveltyDetector(budget=5),
    "Ranker": lambda: tk.Ranker(SST, budget=3),
    "FragmentClassifier": lambda: teach(tk.OnlineSVM(SST), STREAM).linearize(10),
}


def learn(model, examples):
    if not isinstance(model, tk.Ranker):
        return teach(model, examples)
    for x, _ in examples:
        model.learn_one([x, STREAM[0][0]], [1, 0])
    return model


def interrupted(action, point):
    """Raise KeyboardInterrupt before the library's line number `point`. Give the lines that ran."""
    count = 0

    def trace(frame, event, _):
        nonlocal count
        if not frame.f_code.co_filename.startswith(SOURCE):
            return None
        count += event == "line"
        if event == "line" and count - 1 == point:
            raise KeyboardInterrupt
        return trace

    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(None)
    return count


@pytest.mark.parametrize("name", MODELS)
def test_a_step_is_whole_or_undone_wherever_it_is_interrupted(name, tmp_path):
    start = learn(MODELS[name](), STREAM[:10])
    last = [(STREAM[11][0], "time" if name == "OnlineSVR" else "a new class")]

    def ready():
        return learn(copy.deepcopy(start), STREAM[10:11])

    model = ready()
    before = contents(model)
    after = contents(learn(ready(), last))
    assert before != after
    chance = random.Random(0)
    for point in itertools.count():
        if interrupted(functools.partial(learn, model, last), point) <= point:
            break
        found = contents(model)
        assert found in (before, after), point
        if chance.random() < 0.02:
            assert contents(reloaded(model, tmp_path)) == found
            found = contents(learn(model, last)) if found == before else found
            assert found == after
        if found == after:
            model = ready()
    assert point > 50 and contents(model) == after


def test_a_tiny_weight_in_a_balanced_class_costs_no_more_than_usual(tmp_path):
    model = teach(tk.OnlineSVM(SST, class_weight="balanced"), STREAM)
    model.learn_one("(S (N new))", "rare", w=1e-310)
    assert supports_of(reloaded(model, tmp_path)).used.costs.max() <= 4 * len(STREAM)


def test_a_damaged_model_does_not_replace_a_good_file(tmp_path):
    model = teach(tk.OnlineSVM(SST), STREAM)
    tk.save(model, tmp_path / "model.otk")
    good = (tmp_path / "model.otk").read_bytes()
    supports_of(model).used.weights[0, 0] = float("inf")
    with pytest.raises(tk.InputError, match="not saved"):
        tk.save(model, tmp_path / "model.otk")
    assert (tmp_path / "model.otk").read_bytes() == good


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_in_the_middle_of_another_threads_step():
    inside = threading.Event()
    forked = threading.Event()

    class Pausing(drift.ADWIN):
        def update(self, x):
            if threading.current_thread().name == "learning":
                inside.set()
                forked.wait(60)

    model = teach(tk.OnlineSVM(SST, drift_detector=Pausing()), STREAM[:10])
    before = model.decision_many([STREAM[12][0]])[0]
    thread = threading.Thread(target=teach, args=(model, STREAM[10:11]), name="learning")
    thread.start()
    assert inside.wait(60)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(model.decision_many([STREAM[12][0]])[0] != pytest.approx(before))
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    assert model.decision_one(STREAM[12][0]) != pytest.approx(before)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no interval timer")
def test_ctrl_c_during_a_pass_is_a_keyboard_interrupt():
    examples = questions(300)
    model = tk.KernelPerceptron()
    for x, y in examples:
        model.learn_one(x, y)

    def predict_until_stopped():
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
        for x, _ in examples * 1000:
            model.predict_one(x)

    handler = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for _ in range(50):
            with pytest.raises(KeyboardInterrupt):
                predict_until_stopped()
    finally:
        signal.signal(signal.SIGVTALRM, handler)
