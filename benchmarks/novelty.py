"""Spotting what was held out of training: the area under the ROC curve.

For code, a detector learns 70% of asyncio's functions, and scores the rest among 1,000 of seven
other packages. For TREC, it learns the training questions of five classes, without their labels,
and scores the test questions. Each figure is a mean: over three splits, or over the six classes.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import corpora
from benchmarks.harness import header, remembered, row, size

# The trees to learn, those to score, and whether each of the latter is strange.
Split = tuple[list[tk.Tree], list[tk.Tree], list[bool]]


class Nearest:
    """The distance to the nearest training tree, with scikit-learn's TF-IDF of their labels."""

    def __init__(self) -> None:
        self._trees: list[tk.Tree] = []

    def learn_one(self, tree: tk.Tree) -> None:
        self._trees.append(tree)

    def score_many(self, trees: list[tk.Tree]) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        def labels(tree: tk.Tree) -> list[str]:
            return [node.label for node in tree.subtrees()]

        # The vocabulary has the new trees' labels too, or else their new words would not count.
        words = sorted({label for tree in self._trees + trees for label in labels(tree)})
        weigh = TfidfVectorizer(
            analyzer=labels, vocabulary=words, sublinear_tf=True, lowercase=False
        )
        known = weigh.fit_transform(self._trees)
        return 1 - (weigh.transform(trees) @ known.T).toarray().max(axis=1)


def code() -> Iterator[Split]:
    functions = corpora.python_functions()
    usual = size("asyncio", "json")
    others = [tree for tree, package in functions if package != usual]
    for seed in range(size(3, 1)):
        own = corpora.shuffled([tree for tree, package in functions if package == usual], seed)
        cut = int(0.7 * len(own))
        strange = random.Random(seed).sample(others, min(1000, len(others)))
        yield own[:cut], own[cut:] + strange, [False] * len(own[cut:]) + [True] * len(strange)


def questions() -> Iterator[Split]:
    train, test = corpora.trec_view(), corpora.trec_view(split="test")
    for held_out in sorted({y for _, y in test}):
        usual = [tree for tree, y in train if y != held_out]
        yield usual, [tree for tree, _ in test], [y == held_out for _, y in test]


def mean_area(make: Any, splits: list[Split]) -> str:
    from sklearn.metrics import roc_auc_score

    areas = []
    for train, test, is_strange in splits:
        detector = make()
        for tree in train:
            detector.learn_one(tree)
        areas.append(roc_auc_score(is_strange, detector.score_many(test)))
    return f"{np.mean(areas):.2f}"


def detectors() -> None:
    tasks = {"Another package's functions": list(code()), "A new class of TREC": list(questions())}
    header("ROC area", *tasks)
    for name, make in {
        "`NoveltyDetector()`": tk.NoveltyDetector,
        "`OneClassSVM()`": tk.OneClassSVM,
        "Nearest neighbour by TF-IDF": Nearest,
    }.items():
        row(name, *(remembered(f"{task}, {name}", mean_area, make, tasks[task]) for task in tasks))


TABLES = [detectors]
