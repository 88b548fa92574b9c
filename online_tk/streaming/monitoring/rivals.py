"""The linear model that a watched model is measured against."""

from __future__ import annotations

import math
import zlib
from typing import Any

import numpy as np

from online_tk.engines.labels import MAX_CLASSES
from online_tk.jit.compiled import reduction
from online_tk.kernels.similarity.words import words_of
from online_tk.kernels.views import trees_in
from online_tk.utils.arrays import Floats, Ints

WEIGHTS = 1 << 20
_RATE = 0.3


class LinearRival:
    """Softmax regression with AdaGrad, in one table of fixed size that all the classes share.

    A feature's weight for class c is c places after the feature's hash.

    References
    ----------
    Duchi, Hazan and Singer, 2011. Adaptive subgradient methods for online learning.

    Weinberger and others, 2009. Feature hashing for large scale multitask learning.
    """

    def __init__(self) -> None:
        self._labels: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._weights = np.zeros(WEIGHTS + MAX_CLASSES, np.float32)
        self._squares = np.zeros(WEIGHTS + MAX_CLASSES, np.float32)

    def predict_one(self, features: Ints) -> Any:
        if not self._labels:
            return None
        return self._labels[_scores(self._weights, features, len(self._labels)).argmax()]

    def learn_one(self, features: Ints, y: Any) -> None:
        if y not in self._numbers:
            if len(self._labels) == MAX_CLASSES:
                return
            self._numbers[y] = len(self._labels)
            self._labels.append(y)
        _step(self._weights, self._squares, features, len(self._labels), self._numbers[y])


@reduction
def _scores(weights: Any, features: Ints, n_classes: int) -> Floats:
    scores = np.zeros(n_classes)
    for feature in features:
        row = weights[feature : feature + n_classes]
        for c in range(n_classes):
            scores[c] += row[c]
    return scores


@reduction
def _step(weights: Any, squares: Any, features: Ints, n_classes: int, truth: int) -> None:
    scores = _scores(weights, features, n_classes)
    top = scores[0]
    for c in range(n_classes):
        top = max(top, scores[c])
    total = 0.0
    for c in range(n_classes):
        scores[c] = math.exp(scores[c] - top)
        total += scores[c]
    gradient = np.empty(n_classes, np.float32)
    for c in range(n_classes):
        gradient[c] = scores[c] / total - (c == truth)
    for feature in features:
        row = weights[feature : feature + n_classes]
        sums = squares[feature : feature + n_classes]
        for c in range(n_classes):
            sums[c] += gradient[c] * gradient[c]
            row[c] -= np.float32(_RATE) * gradient[c] / np.sqrt(sums[c] + np.float32(1e-8))


def word_features(model: Any, x: Any) -> Ints:
    """The hashes of the distinct words and adjacent pairs.

    The words are those of the raw text or the fields, or else of the kernel's first tree.
    """
    is_record = getattr(model, "fields", None) is not None
    source = x.get("text") if isinstance(x, dict) and not is_record else None
    if not isinstance(source, str):
        source = (reading := model.reader.example(x)).text
    if source is not None:
        words = source.split()
    else:
        view = reading.view
        words = words_of(getattr(view, "tree", None) or next(trees_in(view), []))
    encoded = "\n".join(words).lower().encode(errors="replace").splitlines()
    hashes = [zlib.crc32(word) for word in encoded]
    # A pair's hash is that of its second word, continued from the first's.
    pairs = map(zlib.crc32, encoded, [1, *hashes])
    return np.fromiter({*hashes, *pairs}, np.int64) % WEIGHTS
