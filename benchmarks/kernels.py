"""The kernel learners' accuracy on TREC's trees: online, under a budget, in a batch, linearised."""

from __future__ import annotations

from typing import Any

import online_tk as tk
from benchmarks import corpora, rivals
from benchmarks.harness import (
    Stream,
    answers,
    both,
    header,
    held_out_accuracy,
    one_pass,
    remembered,
    row,
    size,
)
from online_tk.kernels import PTK, SST

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
KERNELS = {"`SST(leaf_weight=1)`": SST(leaf_weight=1), "`PTK(leaf_weight=5)`": PTK(leaf_weight=5)}


def questions() -> Stream:
    return Stream(corpora.trec_view(), corpora.trec_view(split="test"))


def learners() -> None:
    kernel = PTK(leaf_weight=5)
    models = {
        "`OnlineSVM()`": tk.OnlineSVM(),
        "`OnlineSVM(budget=None)`": tk.OnlineSVM(budget=None),
        "`KernelPerceptron(budget=None)`": tk.KernelPerceptron(kernel, budget=None),
        "`PassiveAggressive(budget=None)`": tk.PassiveAggressive(kernel, budget=None),
    }
    trees = questions()
    header("Model", "Stream / test", "Supports", "Calibration error")
    for name, model in models.items():
        found = one_pass(model, trees)
        row(name, both(found), len(model.support), f"{found['calibration']:.3f}")
    found = rivals.river_pass(Stream(corpora.trec_text(), corpora.trec_text("test")))
    row("River, on the text", both(found), "", f"{found['calibration']:.3f}")


def budgets() -> None:
    trees = questions()
    sizes = size((100, 500, 1000), (10,))
    header("Eviction", *(f"{budget:,} supports" for budget in sizes))
    for policy in POLICIES:
        models = [tk.OnlineSVM(budget=budget, eviction=policy, seed=0) for budget in sizes]
        found = [remembered(f"{policy} {own.budget}", one_pass, own, trees) for own in models]
        row(f"`{policy}`", *map(both, found))


def batch() -> None:
    """C and `leaf_weight` were chosen by cross-validation on the training questions."""
    train, test = questions()

    def accuracy(model: Any) -> float:
        return held_out_accuracy(model.fit(*zip(*train, strict=True), threads=1), test)

    header("Kernel", "Exact", "Exact, reduced to 2,000 supports", "Cutting planes")
    for name, kernel in KERNELS.items():
        models = (
            tk.OnlineSVM(kernel, C=8, budget=None),
            tk.OnlineSVM(kernel, C=8),
            tk.CuttingPlaneSVM(kernel, C=8, max_planes=size(200, 3)),
        )
        row(name, *(remembered(f"{name} {n}", accuracy, own) for n, own in enumerate(models)))


def linearised() -> None:
    """Test accuracy as linearised, and after `refit`."""
    train, test = questions()
    sizes = size((100, 1000, 20_000), (20,))
    header("Kernel", "With its supports", *(f"{n:,} fragments" for n in sizes))
    for name, kernel in KERNELS.items():
        answers(model := tk.OnlineSVM(kernel, budget=None), train)
        cells = []
        for linear in map(model.linearize, sizes):
            before = held_out_accuracy(linear, test)
            linear.refit(train)
            cells.append(f"{before:.1f} / {held_out_accuracy(linear, test):.1f}")
        row(name, held_out_accuracy(model, test), *cells)


TABLES = [learners, budgets, batch, linearised]
