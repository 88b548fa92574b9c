"""Batch training on TREC: the time of `OnlineSVM.fit`, and the accuracy of what it gives.

python -m benchmarks.batch            the table
python -m benchmarks.batch --quick    only the exact SVM
python -m benchmarks.batch --select   the cross-validation, on training data, that chose `SETTINGS`
"""

from __future__ import annotations

import argparse
import functools

import numpy as np

import online_tk as tk
from benchmarks.baseline import held_out_accuracy, hits, river_baseline, trec_features
from benchmarks.corpora import trec, trec_view
from benchmarks.timing import duration, interleaved
from online_tk.kernels import PTK, SST

# Each kernel's `leaf_weight` and C. The decays are 0.4 throughout, as for the batch peers.
SETTINGS = {SST: (1.0, 8.0), PTK: (5.0, 8.0)}
CANDIDATES = {SST: [0.0, 1.0], PTK: [1.0, 5.0]}


def select() -> None:
    xs, ys = (np.fromiter(part, object) for part in zip(*trec_view(), strict=True))
    folds = np.random.default_rng(0).permutation(len(xs)) % 3
    for kind, leaf_weights in CANDIDATES.items():
        for leaf_weight in leaf_weights:
            for cost in (2.0, 8.0):
                model, right = tk.OnlineSVM(kind(leaf_weight=leaf_weight), C=cost, budget=None), 0
                for fold in range(3):
                    model.fit(xs[folds != fold], ys[folds != fold], tolerance=0.01, threads=1)
                    said = model.predict_many(xs[folds == fold], threads=1)
                    right += np.sum(ys[folds == fold] == said)
                print(f"{model.kernel}, C={cost:g}: {100 * right / len(xs):.1f}", flush=True)


def table(quick: bool, rounds: int) -> None:
    (xs, ys), test = zip(*trec_view(), strict=True), trec_view(split="test")
    print("| Kernel | C | Training | Time | Supports | Test accuracy | Mean confidence |")
    print("|---|---|---|---|---|---|---|")
    for kind, (leaf_weight, cost) in SETTINGS.items():
        kernel = kind(leaf_weight=leaf_weight)
        models = {"exact": tk.OnlineSVM(kernel, C=cost, budget=None)}
        if not quick:
            models["exact, then a budget of 2,000"] = tk.OnlineSVM(kernel, C=cost)
            models["cutting planes"] = tk.CuttingPlaneSVM(kernel, C=cost)
        for model in models.values():
            model.fit(xs[:100], ys[:100])  # Compiling is not timed.
        runs = {name: functools.partial(m.fit, xs, ys, threads=1) for name, m in models.items()}
        for name, seconds in interleaved(runs, rounds, warm_up=False).items():
            model = models[name]
            sure = np.mean([max(model.predict_proba_one(x).values()) for x, _ in test])
            print(
                f"| `{kernel}` | {cost:g} | {name} | {duration(seconds)} | {len(model.support):,} "
                f"| {held_out_accuracy(model, test):.1f} | {100 * sure:.1f} |",
                flush=True,
            )
    if not quick:
        linear = river_baseline()
        hits(linear, ((trec_features(x), y) for x, y in trec()))
        accuracy = held_out_accuracy(linear, [(trec_features(x), y) for x, y in trec("test")])
        print(f"| River, words and word pairs | | one pass | | | {accuracy:.1f} | |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--select", action="store_true")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    select() if args.select else table(args.quick, args.rounds)
