"""How time and memory grow with the supports, and how long the slowest steps take.

python -m benchmarks.scaling [growth] [steps] [full] [start]

The trees are synthetic questions with ever-new words. `growth` redraws docs/images/scaling.png.
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import online_tk as tk
from benchmarks import corpora
from benchmarks.speed import each, row, table, weighted
from benchmarks.timing import duration, interleaved
from online_tk.kernels import PTK, SST

SIZES = 500, 5_000, 50_000
STEP_COLUMNS = (
    "Predict and learn",
    "Steps timed",
    "Median",
    "99.9th percentile",
    "Model",
    "Row cache",
)
PICTURE = Path(__file__).parent.parent / "docs" / "images" / "scaling.png"


def growth() -> None:
    trees = [x["tree"] for x, _ in tk.datasets.Questions().take(SIZES[-1] + 200)]
    queries = trees[-200:]
    figure, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
    table("Kernel", "Supports", "DAG nodes", "A tree", "ns a DAG node", "Memory", "Bytes a node")
    for kernel in (SST(), PTK()):
        name, sets = type(kernel).__name__, [weighted(kernel, trees[:n], 6) for n in SIZES]
        timed = interleaved({str(len(s)): each(s.score, queries) for s in sets})
        seconds = np.array([np.median(times) / len(queries) for times in timed.values()])
        nodes, memory = np.array([(s.n_nodes, s.nbytes) for s in sets]).T
        for size, n, t, b in zip(SIZES, nodes, seconds, memory, strict=True):
            costs = duration(t), f"{1e9 * t / n:.2f}", f"{b / 1e6:.1f} MB", f"{b / n:.0f}"
            row(name, f"{size:,}", f"{n:,}", *costs)
        for axis, values in zip(axes, (1e6 * seconds, memory / 1e6), strict=True):
            (line,) = axis.loglog(SIZES, values, "o-", label=name)
            like_dag = values[0] * nodes / nodes[0]
            axis.loglog(SIZES, like_dag, ":", color=line.get_color(), label="growing as the DAG")
    for axis, title in zip(axes, ("Time to score a tree (µs)", "Memory (MB)"), strict=True):
        axis.set(title=title, xlabel="Supports")
        axis.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    axes[0].legend(frameon=False)
    figure.savefig(PICTURE, dpi=110)


def steps() -> None:
    table(*STEP_COLUMNS)
    for name, model in {
        "TREC, `SST()`, budget 500": tk.OnlineSVM(SST(), budget=500),
        "TREC, defaults": tk.OnlineSVM(),
        "TREC, no budget": tk.OnlineSVM(budget=None),
    }.items():
        _time_steps(name, model, corpora.trec_view())


def full() -> None:
    """Filling the two budgets takes minutes."""
    table(*STEP_COLUMNS)
    for name, kernel in {"`SST()`": SST(), "default kernel": None}.items():
        # Noisy labels make most examples supports, so that the budget fills and stays busy.
        stream = iter(tk.datasets.Questions(noise=0.3))
        model = tk.OnlineSVM(kernel, budget=20_000)
        while len(model.support) < 20_000:
            model.learn_one(*next(stream))
        _time_steps(
            f"Synthetic, {name}, full at 20,000", model, [next(stream) for _ in range(2000)]
        )


def _time_steps(name: str, model: tk.OnlineSVM, examples: corpora.Examples) -> None:
    warm = model.clone({"budget": 5})
    for x, y in examples[:20]:
        warm.predict_one(x)
        warm.learn_one(x, y)
    seconds = []
    for x, y in examples:
        begun = time.perf_counter()
        model.predict_one(x)
        model.learn_one(x, y)
        seconds.append(time.perf_counter() - begun)
    sizes = (
        f"{n / 1e6:.0f} MB"
        for n in (model.support.nbytes, model._machine.supports.cache.lines.matrix.nbytes)
    )
    row(name, f"{len(seconds):,}", *map(duration, np.percentile(seconds, [50, 99.9])), *sizes)


def start() -> None:
    learn = (
        "m = tk.Classifier()\n"
        "for x, y in tk.datasets.Questions().take(20): m.predict_one(x); m.learn_one(x, y)"
    )
    table("A new process", "Wall clock")
    with tempfile.TemporaryDirectory() as cache:
        for name, code in {
            "`import online_tk`": "",
            "Import and learn 20 trees with `Classifier()`, first time ever": learn,
            "The same, a second time": learn,
        }.items():
            begun = time.perf_counter()
            command = [sys.executable, "-c", f"import online_tk as tk\n{code}"]
            subprocess.run(command, check=True, env=os.environ | {"NUMBA_CACHE_DIR": cache})
            row(name, duration(time.perf_counter() - begun))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (growth, steps, full, start)}
    if set(sys.argv[1:]) - parts.keys():
        raise SystemExit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
