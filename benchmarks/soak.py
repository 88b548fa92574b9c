"""A million trees with ever-new words, under a budget of 1,000: nothing may grow or slow down.

It exits with 1 if a check fails. The trees are the synthetic questions, with every name new in
each tree, and with the adjectives respelled every 2,000 trees. The machine's own speed drifts, so
steps take turns with the predictions of a frozen model, and are timed against them.
"""

from __future__ import annotations

import argparse
import gc
import itertools
import json
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import online_tk as tk
from benchmarks import harness
from benchmarks.harness import header, row, size

SIZES = ("resident bytes", "DAG nodes", "model bytes", "file bytes")
TIME = "relative time"
MAX_GROWTH, MAX_ERROR = 0.05, 1e-6
CHECKPOINTS, TURN, FROZEN = 100, 100, 3000


def ever_new(seed: int = 0, shapes: int = 20_000) -> Iterator[tuple[tk.Tree, str]]:
    """Trees are filled in from a stock of shapes, since the grammar is as slow as the learner."""
    stock = []
    for x, y in tk.datasets.Questions(seed).take(shapes):
        text = re.sub(r"(\(NNP [^()]+)", r"\1-{name:08}", str(x["tree"]))
        stock.append((re.sub(r"(\(JJ [^()]+)", r"\1-{era:05}", text), y))
    choose = random.Random(seed).choice
    for n in itertools.count():
        text, y = choose(stock)
        yield tk.Tree.parse(text.format(name=n, era=n // 2000)), y


def sizes(model: tk.OnlineSVM, path: Path) -> dict[str, float]:
    tk.save(model, path)
    gc.collect()
    values = psutil.Process().memory_info().rss, model.support.n_nodes, model.support.nbytes
    return dict(zip(SIZES, [*values, path.stat().st_size], strict=True))


def rebuilt_error(model: tk.OnlineSVM, trees: list[tk.Tree]) -> float:
    """The largest difference from a new support set's scores, as a part of that tree's largest."""
    support = model.support
    rebuilt = tk.SupportSet(support.kernel, n_outputs=support.n_outputs)
    for key, tree in zip(support, model.machine.supports.views, strict=True):
        rebuilt.add(tree, support.weights(key))
    worst = 0.0
    for tree in trees:
        wanted = rebuilt.score(tree)
        for scores in (support.score(tree), list(model.decision_one(tree).values())):
            worst = max(worst, float(np.abs(scores - wanted).max() / np.abs(wanted).max()))
    return worst


def soak(model: tk.OnlineSVM, stream: Iterator[Any], n: int, checkpoints: int) -> dict[str, Any]:
    points, block, frozen = [], n // checkpoints, model.clone()
    sample = list(itertools.islice(ever_new(seed=1, shapes=min(FROZEN, n)), min(FROZEN, n)))
    harness.answers(frozen, sample)
    with tempfile.TemporaryDirectory() as folder:
        for done in range(block, n + 1, block):
            right, seconds, frozen_seconds = 0, 0.0, 0.0
            for first in range(0, block, TURN):
                examples = list(itertools.islice(stream, min(TURN, block - first)))
                start = time.process_time()
                right += len(examples) * harness.stream_accuracy(model, examples) / 100
                middle = time.process_time()
                harness.held_out_accuracy(frozen, sample[:TURN])
                seconds += middle - start
                frozen_seconds += time.process_time() - middle
            point = {"trees": done, "accuracy": right / block, TIME: seconds / frozen_seconds}
            points.append(point | sizes(model, Path(folder, "model.otk")))
            print(json.dumps(points[-1]), file=sys.stderr, flush=True)
    trees = [tree for tree, _ in itertools.islice(stream, 200)]
    return {"points": points, "error": rebuilt_error(model, trees)}


def settled(result: dict[str, Any], name: str) -> np.ndarray:
    """One measure at each checkpoint, from a tenth of the way to the end."""
    points = result["points"]
    return np.array([point[name] for point in points[max(len(points) // 10 - 1, 0) :]])


def trend(values: np.ndarray) -> float:
    """How much a line through the values rises from first to last, as a part of their median."""
    from scipy.stats import theilslopes  # A busy spell on the machine barely moves this line.

    return float(theilslopes(values)[0] * (len(values) - 1) / np.median(values))


def report(result: dict[str, Any]) -> bool:
    passed = result["error"] <= MAX_ERROR
    header("", "At a tenth", "At the end", "Growth", "At the peak", "Trend")
    for name in SIZES:
        values = settled(result, name)
        growth, peak = values[-1] / values[0] - 1, values.max() / values[0] - 1
        passed &= growth < MAX_GROWTH
        changes = [f"{change:+.1%}" for change in (growth, peak, trend(values))]
        row(name, f"{values[0]:,}", f"{values[-1]:,}", *changes)
    steps = settled(result, TIME)
    passed &= trend(steps) < MAX_GROWTH
    ends = f"{steps[0]:.2f}", f"{steps[-1]:.2f}"
    row(TIME, *ends, "", "", f"{trend(steps):+.1%}")
    print()
    print(f"Accuracy: {settled(result, 'accuracy').mean():.1%}")
    print(f"Relative difference from a rebuilt support set: {result['error']:.1e}")
    print("Passed" if passed else "FAILED")
    return passed


def endless() -> None:
    model = tk.OnlineSVM(tk.kernels.SST(), budget=1000)
    stream = ever_new(shapes=size(20_000, 50))
    result = soak(model, stream, size(harness.options.trees, 200), size(CHECKPOINTS, 4))
    if not report(result) and not harness.options.tiny:
        raise SystemExit(1)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trees", type=int, default=1_000_000)


TABLES = [endless]
