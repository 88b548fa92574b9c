"""The River baseline, a linear model on words and word pairs, and test-then-train accuracy."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from river import linear_model, optim


def river_baseline() -> linear_model.SoftmaxRegression:
    return linear_model.SoftmaxRegression(optimizer=optim.AdaGrad(0.3))


def word_pairs(words: Iterable[str]) -> dict[str, float]:
    """Adjacent lower-case words, with a mark for the start."""
    return dict.fromkeys(map(" ".join, pairwise(["<s>", *map(str.lower, words)])), 1.0)


def word_features(words: list[str]) -> dict[str, float]:
    return dict.fromkeys(map(str.lower, words), 1.0) | word_pairs(words)


def trec_features(x: dict[str, Any]) -> dict[str, float]:
    """The corpus's own bag of words, and the question's word pairs."""
    return x["bow"] | word_pairs(x["quest"].split())


def hits(model: Any, examples: Iterable[tuple[Any, Any]]) -> list[bool]:
    """Predict each example, then learn it. Give whether each prediction was right."""
    right = []
    for x, y in examples:
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    return right


def stream_accuracy(model: Any, examples: Iterable[tuple[Any, Any]]) -> float:
    """Test-then-train accuracy, in percent."""
    right = hits(model, examples)
    return 100 * sum(right) / len(right)


def held_out_accuracy(model: Any, examples: list[tuple[Any, Any]]) -> float:
    """Accuracy without learning, in percent."""
    return 100 * sum(model.predict_one(x) == y for x, y in examples) / len(examples)
