"""The linear rival: words and word pairs, or a tree's labels, edges and neighbouring siblings.

River and Vowpal Wabbit learn it online, and scikit-learn in a batch.
"""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import online_tk as tk
from benchmarks.harness import Examples, Stream, one_pass


def content(x: Any) -> str | tk.Tree:
    """The text if there is one, or else the tree."""
    return x.get("text", x.get("tree")) if isinstance(x, Mapping) else x


def words(text: str) -> list[str]:
    return re.findall(r"\w+|\S", text.lower())


def features(x: Any) -> dict[str, float]:
    if isinstance(x := content(x), str):
        own = words(x)
        return dict.fromkeys([*own, *map(" ".join, pairwise(["<s>", *own]))], 1.0)
    names = []
    for node in x.subtrees():
        below = [child.label for child in node.children]
        names += [node.label, *(f"{node.label}/{label}" for label in below)]
        names += map(" ".join, pairwise(below))
    return dict.fromkeys(names, 1.0)


def river() -> Any:
    """It takes `features`."""
    from river import linear_model, optim

    return linear_model.SoftmaxRegression(optimizer=optim.AdaGrad(0.3))


class VowpalWabbit:
    """One class against all. It is told the classes beforehand, and takes each `line`."""

    is_installed = importlib.util.find_spec("vowpalwabbit") is not None

    def __init__(self, train: Examples) -> None:
        import vowpalwabbit

        self.labels = [None, *dict.fromkeys(y for _, y in train)]
        self.numbers = {label: number for number, label in enumerate(self.labels)}
        pairs = "--ngram 2" if isinstance(content(train[0][0]), str) else ""
        self.model = vowpalwabbit.Workspace(f"--oaa {len(self.labels) - 1} -b 24 {pairs} --quiet")

    @staticmethod
    def line(x: Any) -> str:
        tokens = words(own) if isinstance(own := content(x), str) else features(own)
        return " | " + " ".join(re.sub(r"[:|\s]", "_", token) for token in tokens)

    def predict_one(self, line: str) -> Any:
        return self.labels[self.model.predict(line)]

    def learn_one(self, line: str, y: Any) -> None:
        self.model.learn(f"{self.numbers[y]}{line}")


def batch_svm(*, text: bool = True, **settings: Any) -> Any:
    """`LinearSVC` on the TF-IDF of `features`, and for text also of runs of 2 to 5 characters."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    tf_idf = functools.partial(TfidfVectorizer, sublinear_tf=True)
    parts = [tf_idf(analyzer=lambda x: list(features(x)))]
    if text:
        letters = {"analyzer": "char_wb", "ngram_range": (2, 5)}
        parts.append(tf_idf(preprocessor=lambda x: content(x).lower(), **letters))
    return make_pipeline(make_union(*parts), LinearSVC(random_state=0, **settings))


def seen_through(view: Any, examples: Examples) -> Examples:
    return [(view(x), y) for x, y in examples]


def river_pass(stream: Stream) -> dict[str, float]:
    return one_pass(river(), Stream(*(seen_through(features, part) for part in stream)))


def wabbit_pass(stream: Stream) -> dict[str, float]:
    lines = Stream(*(seen_through(VowpalWabbit.line, part) for part in stream))
    return one_pass(VowpalWabbit(stream.train), lines)


def batch_fit(stream: Stream) -> dict[str, float]:
    if not stream.test:
        return {}
    model = batch_svm(text=isinstance(content(stream.train[0][0]), str))
    model.fit(*zip(*stream.train, strict=True))
    return {"test": 100 * model.score(*zip(*stream.test, strict=True))}


# Each gives the figures of `harness.one_pass` for a stream.
RIVALS = {
    "River": river_pass,
    **({"Vowpal Wabbit": wabbit_pass} if VowpalWabbit.is_installed else {}),
    "Batch `LinearSVC`": batch_fit,
}
