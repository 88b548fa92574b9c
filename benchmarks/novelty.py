"""Spotting what was held out of training: the area under the ROC curve.

Run: python -m benchmarks.novelty [asyncio | trec]

For asyncio, a detector learns 70% of that package's functions, and scores the rest among 1,000 of
seven other packages; the mean is over five such splits. For TREC, it makes one pass over the
training questions of five classes, without their labels, and then scores the 500 test questions.
"""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from river import anomaly
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score

import online_tk as tk
from benchmarks import corpora, curves
from benchmarks.baseline import trec_features
from online_tk.trees.tree import preorder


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


class Nearest:
    """The distance to the nearest training tree, with scikit-learn's TF-IDF of their labels."""

    def __init__(self) -> None:
        self._trees: list[tk.Tree] = []

    def learn_one(self, tree: tk.Tree) -> None:
        self._trees.append(tree)

    def score_many(self, trees: list[tk.Tree]) -> Any:
        # The vocabulary has the new trees' labels too, or else their new words would not count.
        words = sorted({label for tree in self._trees + trees for label in preorder(tree)[0]})
        weigh = TfidfVectorizer(
            analyzer=lambda t: preorder(t)[0], vocabulary=words, sublinear_tf=True, lowercase=False
        )
        known = weigh.fit_transform(self._trees)
        return 1 - (weigh.transform(trees) @ known.T).toarray().max(axis=1)


def grct(x: dict[str, Any]) -> tk.Tree:
    return x["grct"]


def both(x: dict[str, Any]) -> dict[str, Any]:
    return {"text": x["quest"], "tree": x["grct"]}


NEAREST = "Nearest neighbour, TF-IDF of labels"
DETECTORS: dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]] = {
    "`NoveltyDetector()`, GRCT": (tk.NoveltyDetector, grct),
    "`NoveltyDetector()`, GRCT and text": (tk.NoveltyDetector, both),
    f"{NEAREST}, GRCT": (Nearest, grct),
    "`OneClassSVM()`, GRCT": (tk.OneClassSVM, grct),
    "`OneClassSVM(PTK(leaf_weight=5) ** 3)`, GRCT": (sharper, grct),
    "River's `OneClassSVM`, words and pairs": (anomaly.OneClassSVM, unit_length),
    "The same with its score negated": (Negated, unit_length),
}


def scores(detector: Any, train: list[Any], test: list[Any]) -> Any:
    for x in train:
        detector.learn_one(x)
    if hasattr(detector, "score_many"):
        return np.array(detector.score_many(test))
    return np.array([detector.score_one(x) for x in test])


def trec() -> None:
    classes = sorted({y for _, y in corpora.trec()})
    rows = []
    for name, (make, view) in DETECTORS.items():
        test = [view(x) for x, _ in corpora.trec("test")]
        areas = []
        for held_out in classes:
            found = scores(make(), [view(x) for x, y in corpora.trec() if y != held_out], test)
            areas.append(roc_auc_score([y == held_out for _, y in corpora.trec("test")], found))
        rows.append([name, *(f"{value:.2f}" for value in [*areas, np.mean(areas)])])
    curves.table(["Detector", *classes, "Mean"], rows)


def asyncio() -> None:
    functions = [(x["tree"], y) for x, y in tk.datasets.PythonFunctions()]
    own = [tree for tree, package in functions if package == "asyncio"]
    others = [tree for tree, package in functions if package != "asyncio"]
    cut = int(0.7 * len(own))
    is_other = np.arange(len(own) - cut + 1000) >= len(own) - cut
    detectors = {"`NoveltyDetector()`": tk.NoveltyDetector, NEAREST: Nearest}
    rows = []
    for name, make in (detectors | {"`OneClassSVM()`": tk.OneClassSVM}).items():
        runs = []
        for seed in range(5):
            rng = random.Random(seed)
            mixed = rng.sample(own, len(own))
            detector = make()
            found = scores(detector, mixed[:cut], mixed[cut:] + rng.sample(others, 1000))
            runs.append([roc_auc_score(is_other, found)])
            if hasattr(detector, "threshold"):
                flagged = found > detector.threshold
                runs[-1] += [flagged[~is_other].mean(), flagged[is_other].mean()]
        area, *rates = np.mean(runs, axis=0)
        rows.append([name, f"{area:.3f}", *([f"{rate:.1%}" for rate in rates] or ["", ""])])
    curves.table(["Detector", "ROC area", "`asyncio` flagged", "Others flagged"], rows)


if __name__ == "__main__":
    for task in (asyncio, trec):
        if sys.argv[1:] in ([], [task.__name__]):
            task()
