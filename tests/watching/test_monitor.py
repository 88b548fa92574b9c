import pytest

import online_tk as tk
from online_tk.cli.commands import demo
from online_tk.streaming.monitoring import history, rivals
from online_tk.streaming.monitoring.monitor import ROLLING, Monitor


def test_the_figures_are_those_of_three_separate_models():
    examples = list(tk.datasets.Questions().take(400))
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()), freeze_after=50)
    model, frozen = tk.OnlineSVM(tk.kernels.SST()), tk.OnlineSVM(tk.kernels.SST())
    linear, hits = rivals.linear_model(), {"model": [], "frozen": [], "linear": []}
    for n, (x, y) in enumerate(examples):
        demo.step(monitor, n, x, y)
        hits["model"].append(model.predict_one(x) == y)
        model.learn_one(x, y)
        if n < 50:
            frozen.learn_one(x, y)
        else:
            hits["frozen"].append(frozen.predict_one(x) == y)
        features = rivals.word_features(model, x)
        hits["linear"].append(linear.predict_one(features) == y)
        linear.learn_one(features, y)
    for name, right in hits.items():
        assert monitor.accuracy(name) == sum(right) / len(right)
        assert monitor.sample().accuracy[name] == sum(right[-ROLLING:]) / ROLLING
    assert sum(n for (y, said), n in monitor.confusion.items() if y == said) == sum(hits["model"])


def test_a_late_label_judges_what_a_rival_waiting_at_the_time():
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()), waiting=5)
    for n in (1, 2):
        monitor.on_answer(tk.Answer(n, n, None, {}, "(S a)"), True, 0.0)
    for n in (1, 2):
        monitor.on_label(tk.Answer(n, n, None, {}, "(S a)"), "x", 0.0)
    assert monitor.accuracy("linear") == 0
    for n in range(3, 100):
        monitor.on_answer(tk.Answer(n, n, None, {}, "(S a)"), True, 0.0)
    assert len(monitor._waiting) == 6


def test_tree_nodes_count_what_the_dag_shares():
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()))
    demo.step(monitor, 1, "(S (D a) (N cat))", "x")
    demo.step(monitor, 2, "(S (D a) (N dog))", "y")
    assert (monitor.sample().dag_nodes, monitor.sample().tree_nodes) == (8, 10)


@pytest.mark.parametrize("x", ["(S (D A) (N cat))", {"text": "a Cat", "tree": "(S other)"}])
def test_features_are_words_and_pairs_in_a_fixed_range(x):
    model = tk.OnlineSVM(tk.kernels.SST())
    features = rivals.word_features(model, x)
    assert features == rivals.word_features(model, "(X a cat)")
    assert len(features) == 4
    assert len(features.keys() & rivals.word_features(model, "(X cat a)")) == 2
    assert all(0 <= feature < rivals.BUCKETS for feature in features)


def test_the_history_thins_out_evenly():
    blank = Monitor(tk.OnlineSVM()).sample()
    kept = history.History()
    for examples in range(0, 1_000_001, 25):
        if kept.is_due(examples):
            kept.add(blank._replace(examples=examples))
    assert history.MAX_SAMPLES // 2 <= len(kept.samples) <= history.MAX_SAMPLES
    assert [sample.examples for sample in kept.samples] == list(range(0, 1_000_001, kept.stride))
