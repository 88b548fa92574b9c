import itertools
import math
import tracemalloc
from collections import Counter

import pytest

import online_tk as tk
from online_tk.cli.commands import demo
from online_tk.streaming.monitoring import rivals
from online_tk.streaming.monitoring.monitor import MAX_SAMPLES, ROLLING, History, Monitor


def test_the_figures_are_those_of_three_separate_models():
    examples = list(tk.datasets.Questions().take(400))
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()), freeze_after=50)
    model, frozen = tk.OnlineSVM(tk.kernels.SST()), tk.OnlineSVM(tk.kernels.SST())
    linear, hits = rivals.LinearRival(), {"model": [], "frozen": [], "linear": []}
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
    features = set(rivals.word_features(model, x))
    assert features == set(rivals.word_features(model, "(X a cat)"))
    assert len(features) == 4
    assert len(features & set(rivals.word_features(model, "(X cat a)"))) == 2
    assert all(0 <= feature < rivals.WEIGHTS for feature in features)


def test_the_linear_rival_is_softmax_regression_with_adagrad():
    model, rival = tk.OnlineSVM(), rivals.LinearRival()
    weights, squares, labels = Counter(), Counter(), []
    for n, (x, y) in enumerate(tk.datasets.Questions().take(200)):
        features = rivals.word_features(model, x)
        labels += [y] * (y not in labels)
        scores = {label: sum(weights[f + c] for f in features) for c, label in enumerate(labels)}
        if n >= 100:  # By now it has met every class.
            assert scores[rival.predict_one(features)] > max(scores.values()) - 1e-3
        rival.learn_one(features, y)
        odds = {label: math.exp(scores[label]) for label in labels}
        for (c, label), f in itertools.product(enumerate(labels), features):
            gradient = odds[label] / sum(odds.values()) - (label == y)
            squares[f + c] += gradient**2
            weights[f + c] -= 0.3 * gradient / math.sqrt(squares[f + c] + 1e-8)


def test_watching_100_classes_of_new_words_takes_fixed_memory():
    monitor = Monitor(tk.OnlineSVM(tk.kernels.SST()), sparing=True)

    def watch(numbers):
        for n in numbers:
            answer = tk.Answer(n, n, 0, {}, {"text": " ".join(f"w{n}-{i}" for i in range(12))})
            monitor.on_answer(answer, False, 0.0)
            monitor.on_label(answer, n % 100, 0.0)

    watch(range(500))
    tracemalloc.start()
    watch(range(500, 2500))
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 100_000


def test_the_history_thins_out_evenly():
    blank = Monitor(tk.OnlineSVM()).sample()
    kept = History()
    for examples in range(0, 1_000_001, 25):
        if kept.is_due(examples):
            kept.add(blank._replace(examples=examples))
    assert MAX_SAMPLES // 2 <= len(kept.samples) <= MAX_SAMPLES
    assert [sample.examples for sample in kept.samples] == list(range(0, 1_000_001, kept.stride))
