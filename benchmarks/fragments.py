"""What linearising keeps and costs on TREC questions, and the fragments that it finds."""

from __future__ import annotations

import argparse
import copy
import tempfile
import time
from pathlib import Path

import online_tk as tk
from benchmarks import corpora, timing
from online_tk.kernels import PTK, SST

SIZES = (100, 300, 1_000, 3_000, 10_000, 20_000, 50_000)
DEFAULT = 20_000
# Models are also timed as they stood after these many examples, each with one number of fragments.
EARLY, TIMED_FRAGMENTS = (500, 1_500), 5_000


def settings():
    constituency = corpora.trec_constituency(), corpora.trec_constituency("test")
    grct = corpora.trec_view("grct"), corpora.trec_view("grct", "test")
    return {
        "SST, constituency": (SST(), *constituency),
        "PTK, constituency": (PTK(), *constituency),
        "SST, GRCT": (SST(leaf_weight=1), *grct),
        "PTK, GRCT": (PTK(leaf_weight=5), *grct),
    }


def stages(kernel, train):
    """The model after each of `EARLY` examples, and after all."""
    model, models = tk.OnlineSVM(kernel, budget=None), []
    for seen, (x, y) in enumerate(train, 1):
        model.learn_one(x, y)
        if seen in EARLY:
            models.append(copy.deepcopy(model))
    return [*models, model]


def accuracy(model, test):
    return 100 * sum(model.predict_one(x) == y for x, y in test) / len(test)


def curves(model, train, test):
    """Test accuracy at each size, as linearised and as refitted; and the seconds to linearise."""
    kept, refitted, seconds = [], [], []
    for size in SIZES:
        start = time.process_time()
        linear = model.linearize(size)
        seconds.append(time.process_time() - start)
        kept.append(accuracy(linear, test))
        linear.refit(train)
        refitted.append(accuracy(linear, test))
    return kept, refitted, seconds


def sizes(model, memory):
    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, path := Path(folder, "model.otk"))
        return f"{memory / 1e6:.1f} / {path.stat().st_size / 1e6:.1f}"


def speed_row(name, model, n_fragments, test):
    linear = model.linearize(n_fragments)
    times = timing.interleaved(
        {
            "dag": lambda: [model.predict_one(x) for x, _ in test],
            "linear": lambda: [linear.predict_one(x) for x, _ in test],
        }
    )
    return [
        name,
        f"{len(model.support):,}",
        f"{n_fragments:,}",
        *(timing.duration(times[side] / len(test)) for side in ("dag", "linear")),
        timing.ratio(times["dag"], times["linear"]),
        sizes(model, model.support.nbytes),
        sizes(linear, linear.nbytes),
    ]


def table(header, rows):
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    print(lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 5.2), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for axes, (name, (full, kept, refitted, _)) in zip(panels.flat, results.items(), strict=True):
        axes.axhline(full, color="#5c6673", linestyle="--", label="kernel model")
        axes.semilogx(SIZES, kept, "o-", color="#1c7ed6", label="linearised")
        axes.semilogx(SIZES, refitted, "s-", color="#e8790c", label="then refitted")
        axes.set_title(name)
        axes.set_xticks([100, 1_000, 10_000, 50_000], ["100", "1,000", "10,000", "50,000"])
        axes.grid(alpha=0.3)
    panels[0, 0].legend(loc="lower right")
    figure.supxlabel("fragments")
    figure.supylabel("test accuracy (%)")
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", metavar="FILE", help="draw accuracy against fragments here")
    args = parser.parse_args()

    results, speeds = {}, []
    for name, (kernel, train, test) in settings().items():
        *early, model = stages(kernel, train)
        model.linearize(1).refit(train[:10])  # Compiles, before anything is timed.
        results[name] = accuracy(model, test), *curves(model, train, test)
        if "constituency" in name:
            speeds += [speed_row(name, stage, TIMED_FRAGMENTS, test) for stage in (*early, model)]
            tops = {label: model.top_fragments(label, 6) for label in sorted(model.classes)}
            rows = [[k, " ".join(f"`{f}`" for f, _ in pairs)] for k, pairs in tops.items()]
            table(["Class", name], rows)
        speeds.append(speed_row(name, model, DEFAULT, test))

    table(
        ["Model", "Kernel model", *(f"{size:,}" for size in SIZES), f"Time for {SIZES[-1]:,}"],
        [
            [
                name,
                f"{full:.1f}",
                *(f"{a:.1f} / {b:.1f}" for a, b in zip(kept, refitted, strict=True)),
                f"{seconds[-1]:.1f} s",
            ]
            for name, (full, kept, refitted, seconds) in results.items()
        ],
    )
    header = ["Model", "Supports", "Fragments", "DAG", "Linear", "Ratio", "DAG, MB", "Linear, MB"]
    table(header, speeds)
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
