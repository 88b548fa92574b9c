"""Test-then-train accuracy on the datasets that need no download, with and without structure.

Run: python benchmarks/builtin_data.py
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from river import linear_model, optim

import online_tk as tk
from online_tk.datasets import PythonFunctions, Questions
from online_tk.learners import OnlineSVM

N = 3000
LAST = 1000


def words_and_pairs(x: dict[str, tk.Tree]) -> dict[str, float]:
    words = x["tree"].leaves()
    features = dict.fromkeys([*words, *map(" ".join, pairwise(words))])
    return dict.fromkeys(features, len(features) ** -0.5)


def accuracies(model: Any, examples: Iterable[tuple[Any, str]]) -> str:
    right = []
    for x, y in examples:
        right.append(model.predict_one(x) == y)
        model.learn_one(x, y)
    return f"{100 * sum(right) / len(right):.1f} | {100 * sum(right[-LAST:]) / LAST:.1f}"


def main() -> None:
    print(f"| Dataset | Model | First {N:,} | Last {LAST:,} of them |\n|---|---|---|---|")
    for dataset in (Questions(), PythonFunctions()):
        examples = list(dataset.take(N))
        linear = linear_model.SoftmaxRegression(optim.AdaGrad(0.5))
        runs = {
            "`OnlineSVM()`": (OnlineSVM(), examples),
            "`OnlineSVM(SST())`": (OnlineSVM(tk.kernels.SST()), examples),
            "Linear": (linear, [(words_and_pairs(x), y) for x, y in examples]),
        }
        for name, run in runs.items():
            print(f"| `{type(dataset).__name__}` | {name} | {accuracies(*run)} |", flush=True)


if __name__ == "__main__":
    main()
