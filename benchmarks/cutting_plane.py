"""Training time of the cutting-plane algorithm against the size of the corpus, in three forms.

    python -m benchmarks.cutting_plane [--plot FILE]

The forms differ only in the index that holds the planes, so they find the same planes: one DAG
for all (SDAG+), one DAG a plane (SDAG), or no DAG (uSVM). The corpus is synthetic.
"""

from __future__ import annotations

import argparse
import time
from unittest import mock

import numpy as np

import online_tk as tk
from benchmarks.pairwise import Forest, PairwiseSum, _delta
from online_tk.jit.compiled import compiled
from online_tk.kernels import SST
from online_tk.kernels.indexes.base import Probe, RowIndex
from online_tk.learners import cutting_plane
from online_tk.training import planes as cutting_plane_cuts


class DagPerPlane(RowIndex):
    """Supports that arrive between two samples get a DAG of their own."""

    def __init__(self) -> None:
        super().__init__()
        self._plain = SST().new_index()
        self._dags = []
        self._open = False

    def probe(self, view):
        return Probe(self._plain.probe(view).diagonal, view)

    def row(self, probe):
        self._open = False
        return np.concatenate([[], *(dag.compare(probe.data)[1] for dag in self._dags)])

    def append(self, probe):
        super().append(probe)
        if not self._open:
            self._dags.append(SST().new_index())
            self._open = True
        self._dags[-1].append(self._dags[-1].probe(probe.data))


class NoDag(RowIndex):
    """One compiled kernel evaluation for each support."""

    def __init__(self) -> None:
        super().__init__()
        self._pairs, self._trees, self._scales = PairwiseSum([], np.zeros(0), False), [], []
        self._stored = None

    def probe(self, view):
        encoded = self._pairs.encode([view])
        return Probe(1.0, (view, encoded, self._pairs._scale(encoded)))

    def append(self, probe):
        super().append(probe)
        self._trees.append(probe.data[1])
        self._scales.append(probe.data[2])
        self._stored = None

    def row(self, probe):
        if not self.size:
            return np.zeros(0)
        if self._stored is None:
            self._stored = _joined(self._trees), np.array(self._scales)
        if probe.result is None:
            (_, x, scale), (supports, scales) = probe.data, self._stored
            probe.result = _row(x, supports, len(self._pairs._keys)) * scales * scale
        return probe.result.copy()


def _joined(trees: list[Forest]) -> Forest:
    starts = np.cumsum([0, *(len(tree.keys) for tree in trees)])
    edges = np.cumsum(np.concatenate([[0], *(np.diff(tree.edges) for tree in trees)]))
    keys, children = (np.concatenate([tree[part] for tree in trees]) for part in (1, 3))
    return Forest(starts.astype(np.int32), keys, edges.astype(np.int32), children)


@compiled
def _row(x, z, n_keys):
    """SST with λ = 0.4 between x and each tree of z. Only nodes of equal productions meet."""
    deltas, row = np.empty((len(x.keys), np.diff(z.starts).max())), np.zeros(len(z.starts) - 1)
    heads, following = np.zeros(n_keys + 1, np.int16), np.zeros(len(x.keys), np.int16)
    for n in range(len(x.keys)):
        if x.keys[n] >= 0:
            following[n], heads[x.keys[n] + 1] = heads[x.keys[n] + 1], n + 1
    for tree in range(len(row)):
        start = z.starts[tree]
        for m in range(start, z.starts[tree + 1]):
            n = heads[z.keys[m] + 1] - 1
            while n >= 0:
                deltas[n, m - start] = _delta(x, n, z, m, start, deltas, row, False)
                row[tree] += deltas[n, m - start]
                n = following[n] - 1
    return row


FORMS = {"SDAG+": SST().new_index, "SDAG": DagPerPlane, "uSVM": NoDag}


def trained(form: str, xs, ys, **settings) -> tuple[tk.CuttingPlaneSVM, float]:
    def planes(*arguments):
        made = cutting_plane_cuts.Planes(*arguments)
        made.index = FORMS[form]()
        return made

    model, start = tk.CuttingPlaneSVM(SST(), **settings), time.process_time()
    with mock.patch.object(cutting_plane, "Planes", planes):
        model.fit(xs, ys, threads=1)
    return model, time.process_time() - start


def plot(sizes: list[int], seconds: dict[str, list[float]], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    notes = {"SDAG+": "one DAG", "SDAG": "one DAG a plane", "uSVM": "no DAG"}
    for form in reversed(seconds):
        axes.plot(sizes, seconds[form], "o-", label=f"{form}: {notes[form]}")
    axes.set(xscale="log", xlabel="synthetic examples", ylabel="CPU seconds to train")
    axes.set_ylim(0, 1.35 * max(map(max, seconds.values())))
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left", ncols=3, frameon=False, fontsize=8)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 50_000, 200_000])
    parser.add_argument("--sample-size", type=int, default=250)
    parser.add_argument("--max-planes", type=int, default=30)
    parser.add_argument("--exact", action="store_true", help="also solve the smallest exactly")
    parser.add_argument("--plot")
    args = parser.parse_args()
    stream = tk.datasets.Questions().take(max(args.sizes))
    xs, ys = zip(*((x["tree"], y) for x, y in stream), strict=True)
    tests, truths = zip(*tk.datasets.Questions(seed=1).take(2000), strict=True)

    def accuracy(model) -> str:
        return f"{100 * np.mean(np.equal(model.predict_many(tests, threads=1), truths)):.1f}"

    settings = {"sample_size": args.sample_size, "max_planes": args.max_planes}
    seconds: dict[str, list[float]] = {form: [] for form in FORMS}
    for form in FORMS:
        trained(form, xs[:30], ys[:30], max_planes=4)  # Compiling is not timed.
    print("| Examples | Form | Planes | Supports | Seconds | Accuracy |\n|---|---|---|---|---|---|")
    for size in args.sizes:
        for form in FORMS:
            model, taken = trained(form, xs[:size], ys[:size], **settings)
            seconds[form].append(taken)
            shown = f"{model.convergence['planes']} | {len(model.support):,} | {taken:.1f}"
            print(f"| {size:,} | {form} | {shown} | {accuracy(model)} |", flush=True)
    if args.plot:
        plot(args.sizes, seconds, args.plot)
    if args.exact:
        size, start = min(args.sizes), time.process_time()
        model = tk.OnlineSVM(SST(), budget=None).fit(xs[:size], ys[:size], threads=1)
        shown = f"{len(model.support):,} | {time.process_time() - start:.1f}"
        print(f"| {size:,} | exact | | {shown} | {accuracy(model)} |")


if __name__ == "__main__":
    main()
