"""Recovery when the two commonest labels swap halfway through TREC and INEX.

Run: python -m benchmarks.drift --plot docs/images/drift.png

Each seed shuffles the training set. Every model is judged test-then-train on the 1,000 examples
after the swap, and most also on the whole of the same stream with no swap.
"""

from __future__ import annotations

import copy
import random
from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
from river import drift

import online_tk as tk
from benchmarks import corpora, curves
from benchmarks.baseline import hits, river_baseline, trec_features

AFTER = 1000
PLAIN, ADAPTIVE, RESTARTED = "No adaptation", "`drift_detector=ADWIN()`", "Restarted at the alarm"
EAGER = "An eager detector"
RESTARTS = {ADAPTIVE: RESTARTED, EAGER: "Restarted at the eager alarm"}
PLOTTED = (
    ADAPTIVE,
    PLAIN,
    RESTARTED,
    "`half_life=500`",
    EAGER,
    "River, retrained (DDM, its default)",
)


def tag_features(tree: tk.Tree) -> dict[str, float]:
    """XML has no words, so the linear model gets tags, parent-child pairs and adjacent siblings."""
    names = []
    for node in tree.subtrees():
        tags = [child.label for child in node.children]
        names += [node.label, *(f"{node.label}/{tag}" for tag in tags)]
        names += [f"{left} {right}" for left, right in pairwise(tags)]
    return dict.fromkeys(names, 1.0)


def load(corpus: str) -> list[tuple[tk.Tree, dict[str, float], str]]:
    if corpus == "TREC":
        return [(x["grct"], trec_features(x), y) for x, y in corpora.trec()]
    return [(tree, tag_features(tree), y) for tree, y in corpora.inex()]


def retrained(detector: Any, background: bool) -> Any:
    return drift.DriftRetrainingClassifier(river_baseline(), detector, background)


def kernel_models() -> dict[str, Any]:
    return {
        PLAIN: tk.OnlineSVM(),
        ADAPTIVE: tk.OnlineSVM(drift_detector=drift.ADWIN()),
        "`half_life=500`": tk.OnlineSVM(half_life=500),
    }


def eager_models() -> dict[str, Any]:
    """The best of six detectors on INEX with the seeds 100 and 101."""
    return {EAGER: tk.OnlineSVM(drift_detector=drift.PageHinkley(threshold=3, mode="up"))}


def river_models() -> dict[str, Any]:
    return {
        "River": river_baseline(),
        "River, retrained (ADWIN)": retrained(drift.ADWIN(), False),
        "River, retrained (DDM, its default)": retrained(drift.binary.DDM(), True),
    }


def run(models: dict[str, Any], examples: list[Any], seed: int) -> dict[str, Any]:
    examples = random.Random(seed).sample(examples, len(examples))
    half = len(examples) // 2
    swap = [label for label, _ in Counter(y for *_, y in examples).most_common(2)]
    found = {}
    for name, model in models.items():
        stream = [(flat if "River" in name else tree, y) for tree, flat, y in examples]
        swapped = list(tk.datasets.Drift(stream[half : half + AFTER], at=0, swap=swap))
        before = hits(model, stream[:half])
        if name in RESTARTS:
            found[RESTARTS[name]] = restarted(copy.deepcopy(model), swapped) | {
                "before": before[-400:]
            }
        found[name] = {"before": before[-400:], "after": hits(copy.deepcopy(model), swapped)}
        if "retrained" not in name:
            found[name]["unchanged"] = 100 * np.mean(before + hits(model, stream[half:]))
    return found


def restarted(model: tk.OnlineSVM, swapped: list[Any]) -> dict[str, Any]:
    """The adaptive model until its first alarm after the swap, and a new model from there on."""
    alarms, after = model.drift_alarms, []
    while len(after) < AFTER and model.drift_alarms == alarms:
        after += hits(model, [swapped[len(after)]])
    delay = len(after)
    return {"after": after + hits(tk.OnlineSVM(), swapped[delay:]), "delay": delay}


def summary(runs: list[dict[str, Any]], name: str) -> list[str]:
    after = [100 * np.mean(run[name]["after"]) for run in runs]
    unchanged = [run[name]["unchanged"] for run in runs if "unchanged" in run[name]]
    return [
        f"{np.mean(after):.1f} ({min(after):.1f}–{max(after):.1f})",
        f"{np.mean(unchanged):.1f}" if unchanged else "",
    ]


def plot(found: dict[str, list[dict[str, Any]]], path: Any) -> None:
    drawing, axes = curves.figure(len(found), width=10)
    for axis, (corpus, runs) in zip(axes, found.items(), strict=True):
        for name in PLOTTED:
            mean = np.mean([run[name]["before"] + run[name]["after"] for run in runs], axis=0)
            line = curves.rolling(mean, 100)
            style = curves.BASELINE if "River" in name else {"zorder": 2 + (name == ADAPTIVE)}
            axis.plot(np.arange(-len(line), 0) + AFTER + 1, line, label=name.strip("`"), **style)
        axis.set(title=corpus, xlabel="Examples since the swap")
    axes[0].set_ylabel("Accuracy over the last 100 (%)")
    legend = axes[0].get_legend_handles_labels()
    drawing.legend(*legend, frameon=False, loc="outside lower center", ncols=3, fontsize=9)
    drawing.savefig(path)


def main() -> None:
    parser = curves.options(__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    results, found = curves.Results(args.results), {}
    for corpus in ("TREC", "INEX"):
        examples = load(corpus)
        runs = [
            results.get(f"{corpus} {seed} kernel", run, kernel_models(), examples, seed)
            | results.get(f"{corpus} {seed} eager", run, eager_models(), examples, seed)
            | results.get(f"{corpus} {seed} River", run, river_models(), examples, seed)
            for seed in range(args.seeds)
        ]
        found[corpus] = runs
        print(f"{corpus}: alarms came after", [run[RESTARTED]["delay"] for run in runs], flush=True)
    header = [f"{corpus}, {part}" for corpus in found for part in ("after the swap", "unchanged")]
    rows = [
        [name, *(cell for runs in found.values() for cell in summary(runs, name))]
        for name in found["TREC"][0]
    ]
    curves.table(["Model", *header], rows)
    if args.plot:
        plot(found, args.plot)


if __name__ == "__main__":
    main()
