"""What watching for drift gains when labels swap, and what it costs when nothing does."""

from __future__ import annotations

import functools
import random
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import corpora, rivals
from benchmarks.harness import (
    Examples,
    answers,
    header,
    held_out_accuracy,
    one_pass,
    remembered,
    row,
    size,
    stream_accuracy,
)

WATCHED = "`Classifier()`"
UNWATCHED = "`Classifier(drift_detector=None)`"
MODELS: dict[str, Callable[[], Any]] = {
    WATCHED: tk.Classifier,
    UNWATCHED: functools.partial(tk.Classifier, drift_detector=None),
}


def after_a_swap(make: Callable[[], Any], examples: Examples) -> float:
    """Accuracy on the 1,000 examples after the two commonest labels swap halfway; three orders."""
    pair = [label for label, _ in Counter(y for _, y in examples).most_common(2)]
    half = len(examples) // 2
    found = []
    for seed in range(size(3, 1)):
        stream = corpora.shuffled(examples, seed)
        answers(model := make(), stream[:half])
        swapped = tk.datasets.Drift(stream[half : half + 1000], at=0, swap=pair)
        found.append(stream_accuracy(model, list(swapped)))
    return float(np.mean(found))


def after_noise(make: Callable[[], Any], train: Examples, test: Examples) -> float:
    """Test accuracy after 6,000 examples, and then 500 with random labels."""
    good, bad = size((6000, 500), (40, 10))
    rng = random.Random(0)
    labels = sorted({y for _, y in train})
    noise = [(x, rng.choice(labels)) for x, _ in train[good : good + bad]]
    answers(model := make(), train[:good] + noise)
    return held_out_accuracy(model, test)


def changes() -> None:
    """The default model and the rival, on raw text."""
    from river import drift

    def retrained() -> Any:
        return drift.DriftRetrainingClassifier(rivals.river(), drift.binary.DDM())

    parts = [corpora.trec_text(), *corpora.stream("BANKING77")]
    flat = [rivals.seen_through(rivals.features, part) for part in parts]
    header("Model", "TREC, after a swap", "BANKING77, after random labels")
    for name, make in (MODELS | {"River": rivals.river, "River, retrained": retrained}).items():
        questions, *bank = parts if name in MODELS else flat
        row(
            name,
            remembered(f"swap, {name}", after_a_swap, make, questions),
            remembered(f"noise, {name}", after_noise, make, *bank),
        )


def steady() -> None:
    """No class changes its meaning here, though the outlets of health news come and go."""

    def accuracy(name: str, model: str) -> float:
        figures = remembered(
            f"{name}, {model}", lambda: one_pass(MODELS[model](), corpora.stream(name))
        )
        return figures["stream"]

    header("Stream accuracy", *corpora.TEXTS)
    gains = [accuracy(name, WATCHED) - accuracy(name, UNWATCHED) for name in corpora.TEXTS]
    row("Gained by watching", *(f"{gain:+.2f}" for gain in gains))


def kernels() -> None:
    """The same swap, for a kernel learner on the questions' trees."""
    settings = {
        "`OnlineSVM()`": {},
        "`half_life=500`": {"half_life": 500},
        '`drift_detector="auto"`': {"drift_detector": "auto"},
    }
    trees = corpora.trec_view()
    header("TREC's trees", *settings)
    makers = {name: functools.partial(tk.OnlineSVM, **own) for name, own in settings.items()}
    found = [remembered(f"swap, {name}", after_a_swap, makers[name], trees) for name in makers]
    row("After a swap", *found)


TABLES = [changes, steady, kernels]
