"""What a model is measured against: a copy that has stopped learning, and a linear model."""

from __future__ import annotations

import zlib
from itertools import pairwise
from typing import Any

from online_tk.kernels.similarity.words import words_of
from online_tk.learners.base import (
    preparation_of,
)
from online_tk.machine.pictures import trees_in

BUCKETS = 1 << 16


def linear_model() -> Any:
    from river import linear_model, optim

    return linear_model.SoftmaxRegression(optimizer=optim.AdaGrad(0.3))


def word_features(model: Any, x: Any) -> dict[int, float]:
    """Words and adjacent pairs, hashed so that new words cannot make a model grow for ever.

    The words are those of the raw text, or else of the first tree that the model's kernel sees.
    """
    source = x.get("text") if isinstance(x, dict) else None
    if isinstance(source, str):
        words = source.split()
    else:
        words = words_of(next(trees_in(preparation_of(model).example(x).view), []))
    words = [word.lower() for word in words]
    features = [*words, *map(" ".join, pairwise(["<s>", *words]))]
    return {zlib.crc32(feature.encode(errors="replace")) % BUCKETS: 1.0 for feature in features}
