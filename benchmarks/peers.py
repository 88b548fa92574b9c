"""What people would use instead: River, Vowpal Wabbit, and a batch linear SVM on TF-IDF."""

from __future__ import annotations

import re
from typing import Any

import online_tk as tk
from benchmarks.baseline import river_baseline, word_features
from benchmarks.corpora import Examples
from online_tk.trees.tree import fold


def tokens(x: Any) -> list[str]:
    """A text's words, or a tree's labels and edges."""
    if not isinstance(x, tk.Tree):
        return re.findall(r"\w+|\S", (x if isinstance(x, str) else x["text"]).lower())
    found = []

    def note(label: str, children: list[str]) -> str:
        found.extend([label, *(f"{label}/{child}" for child in children)])
        return label

    fold(x, note)
    return found


def features(x: Any) -> dict[str, float]:
    return dict.fromkeys(tokens(x), 1.0) if isinstance(x, tk.Tree) else word_features(tokens(x))


class River:
    def __init__(self, train: Examples) -> None:
        self.model = river_baseline()
        self.prepare = features
        self.predict_one = self.model.predict_one
        self.learn_one = self.model.learn_one


class VowpalWabbit:
    """One class against all, with word pairs for text. It is told the classes beforehand."""

    def __init__(self, train: Examples) -> None:
        import vowpalwabbit

        self.labels = [None, *dict.fromkeys(y for _, y in train)]
        self.numbers = {label: number for number, label in enumerate(self.labels)}
        pairs = "" if isinstance(train[0][0], tk.Tree) else "--ngram 2"
        self.model = vowpalwabbit.Workspace(f"--oaa {len(self.labels) - 1} -b 24 {pairs} --quiet")

    @staticmethod
    def prepare(x: Any) -> str:
        found = dict.fromkeys(tokens(x)) if isinstance(x, tk.Tree) else tokens(x)
        return " | " + " ".join(re.sub(r"[:|\s]", "_", token) for token in found)

    def predict_one(self, line: str) -> Any:
        return self.labels[self.model.predict(line)]

    def learn_one(self, line: str, y: Any) -> None:
        self.model.learn(f"{self.numbers[y]}{line}")


def batch_accuracy(train: Examples, test: Examples) -> float:
    """The test accuracy of scikit-learn's LinearSVC, on the TF-IDF of River's features."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    model = make_pipeline(TfidfVectorizer(analyzer=lambda x: list(features(x))), LinearSVC())
    return 100 * model.fit(*zip(*train, strict=True)).score(*zip(*test, strict=True))
