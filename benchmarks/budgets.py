"""Accuracy against budget for each eviction policy, on TREC questions in file order.

Run: python -m benchmarks.budgets --plot docs/images/budgets.png
"""

from __future__ import annotations

from typing import Any

import online_tk as tk
from benchmarks import corpora, curves
from benchmarks.baseline import held_out_accuracy, river_baseline, stream_accuracy, trec_features

BUDGETS = (100, 200, 500, 1000, 2000, 5000)


def run(policy: str, budget: int) -> list[float]:
    model = tk.OnlineSVM(budget=budget, eviction=policy, seed=0)
    stream = stream_accuracy(model, corpora.trec_view())
    return [stream, held_out_accuracy(model, corpora.trec_view(split="test"))]


def run_river() -> list[float]:
    model = river_baseline()
    train, test = ([(trec_features(x), y) for x, y in corpora.trec(s)] for s in ("train", "test"))
    return [stream_accuracy(model, train), held_out_accuracy(model, test)]


def plot(found: dict[str, list[list[float]]], river: list[float], path: Any) -> None:
    drawing, axes = curves.figure(2, width=10)
    for i, title in enumerate(
        ["Test-then-train, 5,452 questions", "Afterwards, 500 test questions"]
    ):
        for policy, points in found.items():
            axes[i].plot(BUDGETS, [point[i] for point in points], marker="o", ms=4, label=policy)
        axes[i].axhline(river[i], label="River baseline", **curves.BASELINE)
        axes[i].set(title=title, xlabel="Budget (examples)", xscale="log")
        axes[i].set_xticks(BUDGETS, [f"{budget:,}" for budget in BUDGETS])
        axes[i].minorticks_off()
    axes[0].set_ylabel("Accuracy (%)")
    axes[0].legend(frameon=False, loc="lower right", fontsize=9)
    drawing.savefig(path)


def main() -> None:
    args = curves.options(__doc__).parse_args()
    results = curves.Results(args.results)
    found = {
        policy: [results.get(f"{policy} {budget}", run, policy, budget) for budget in BUDGETS]
        for policy in curves.POLICIES
    }
    river = results.get("River", run_river)
    rows = [[name, *(f"{a:.1f} / {b:.1f}" for a, b in points)] for name, points in found.items()]
    curves.table(["Stream / test", *(f"{budget:,}" for budget in BUDGETS)], rows)
    print("River baseline: {:.1f} / {:.1f}".format(*river))
    if args.plot:
        plot(found, river, args.plot)


if __name__ == "__main__":
    main()
