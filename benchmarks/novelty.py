"""Spotting a TREC class that was held out of training: the area under the ROC curve.

Run: python -m benchmarks.novelty

Each detector makes one pass over the training questions of the other five classes, without their
labels, and then scores the 500 test questions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from river import anomaly
from sklearn.metrics import roc_auc_score

import online_tk as tk
from benchmarks import corpora, curves
from benchmarks.baseline import trec_features


def unit_length(x: dict[str, Any]) -> dict[str, float]:
    features = trec_features(x)
    norm = sum(value**2 for value in features.values()) ** 0.5
    return {name: value / norm for name, value in features.items()}


def sharper() -> tk.OneClassSVM:
    return tk.OneClassSVM(tk.kernels.PTK(leaf_weight=5) ** 3)


class Negated(anomaly.OneClassSVM):
    """River's training raises the score of normal examples, so here its opposite does better."""

    def score_one(self, x: Any) -> float:
        return -super().score_one(x)


DETECTORS: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "`OneClassSVM()`, GRCT": (tk.OneClassSVM, lambda x: x["grct"]),
    "`OneClassSVM(PTK(leaf_weight=5) ** 3)`, GRCT": (sharper, lambda x: x["grct"]),
    "River's `OneClassSVM`, words and pairs": (anomaly.OneClassSVM, unit_length),
    "The same with its score negated": (Negated, unit_length),
}


def area(detector: Any, train: corpora.Examples, test: corpora.Examples, held_out: str) -> float:
    for x, y in train:
        if y != held_out:
            detector.learn_one(x)
    scores = [detector.score_one(x) for x, _ in test]
    return float(roc_auc_score([y == held_out for _, y in test], scores))


def main() -> None:
    classes, rows = sorted({y for _, y in corpora.trec()}), []
    for name, (make, view) in DETECTORS.items():
        train, test = ([(view(x), y) for x, y in corpora.trec(s)] for s in ("train", "test"))
        areas = [area(make(), train, test, held_out) for held_out in classes]
        rows.append([name, *(f"{value:.2f}" for value in [*areas, np.mean(areas)])])
    curves.table(["Detector", *classes, "Mean"], rows)


if __name__ == "__main__":
    main()
