"""The kernel learners' accuracy on TREC's trees: online, under a budget, in a batch, linearised."""

from __future__ import annotations

import os
from typing import Any

import online_tk as tk
from benchmarks import corpora, harness, rivals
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
from online_tk.kernels import PTK, SPTK, SST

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


def meaning() -> None:
    """Word vectors are those of the spaCy model in ONLINE_TK_SPACY_VECTORS, or en_core_web_lg.

    The settings were chosen by accuracy on the stream.
    """
    embed = tk.kernels.SentenceVectors(tk.kernels.SentenceEncoder(corpora.ENCODER), on="quest")
    parts = []
    for split in ("train", "test"):
        xs, ys = zip(*corpora.trec(split), strict=True)
        parts.append(list(zip(embed.transform_many(list(xs)), ys, strict=True)))
    trees = [x["lct"] for x, _ in parts[0]]
    if harness.options.tiny:
        vectors = tk.kernels.LSA([x["quest"].split() for x, _ in parts[0]], dimensions=5)
    else:
        source = os.environ.get("ONLINE_TK_SPACY_VECTORS", "en_core_web_lg")
        vectors = tk.kernels.WordVectors(source, center=trees, threshold=0)
    smoothed = SPTK(vectors, lam=0.1, mu=1, on="lct")
    sentences = tk.kernels.Polynomial(3, gamma=0.5, coef0=0.5, on="vector")
    kernels = {
        "PTK on LCT": PTK(lam=0.1, mu=1, on="lct"),
        "SPTK on LCT": smoothed,
        "Sentence vectors alone": sentences,
        "SPTK + SST + sentence vectors": (
            0.4 * smoothed + 0.4 * sentences + 0.2 * SST(leaf_weight=1, on="grct")
        ),
    }
    header("Kernel", "Stream / test")
    for name, kernel in kernels.items():
        model = tk.OnlineSVM(kernel, steps=30, budget=None)
        row(name, both(remembered(name, one_pass, model, Stream(*parts))))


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


TABLES = [learners, meaning, budgets, batch, linearised]
