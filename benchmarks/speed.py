"""Each speed ratio, from interleaved runs, as the median round with the least and the greatest.

python -m benchmarks.speed [scoring] [classes] [smoothed] [learning] [parsing] [threads]
"""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import nltk
import numpy as np

import online_tk as tk
from benchmarks import baseline, corpora
from benchmarks.pairwise import PairwiseSum
from benchmarks.timing import duration, interleaved, ratio
from online_tk.kernels import PTK, SPTK, SST, WordVectors
from online_tk.kernels.similarity import part_of_speech

CORPORA = {
    "TREC, GRCT": lambda split: corpora.trec_view("grct", split),
    "TREC, constituency": corpora.trec_constituency,
    "GUM, constituency": corpora.gum_constituency,
    "INEX": corpora.inex,
}


def trees(examples: corpora.Examples, most: int | None = None) -> list[tk.Tree]:
    return [x for x, _ in examples[:most]]


def weighted(kernel: Any, supports: list[tk.Tree], n_outputs: int = 1) -> tk.SupportSet:
    support = tk.SupportSet(kernel, n_outputs=n_outputs)
    weights = np.random.default_rng(0).normal(size=(len(supports), n_outputs))
    for tree, row in zip(supports, weights, strict=True):
        support.add(tree, row)
    return support


def each(function: Callable[[Any], object], items: Iterable[Any]) -> Callable[[], object]:
    return lambda: [function(item) for item in items]


def matching_pairs(supports: list[tk.Tree], queries: list[tk.Tree], key: Any) -> float:
    """The mean number of pairs of distinct subtrees that can match."""
    stored = Counter(map(key, {node for tree in supports for node in tree.subtrees()}))
    return float(np.mean([sum(stored[key(n)] for n in set(x.subtrees())) for x in queries]))


def production(node: tk.Tree) -> Hashable:
    return node.label, *(child.label for child in node.children)


def label(node: tk.Tree) -> Hashable:
    return node.label


def table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def scoring() -> None:
    table("Supports", "Kernel", "DAG", "Pair by pair", "Ratio", "Node pairs", "ns a pair")
    for name, load in CORPORA.items():
        supports, queries = trees(load("train")), trees(load("test"), 200)
        for kernel, key in ((SST(), production), (PTK(), label)):
            support = weighted(kernel, supports)
            weights = np.array([support.weights(k)[0] for k in support])
            slow = PairwiseSum(supports, weights, partial=key is label)
            encoded = [slow.encode([x]) for x in queries]
            for x, coded in zip(queries[:20], encoded, strict=False):
                np.testing.assert_allclose(support.score(x), slow.score(coded), atol=1e-9)
            runs = {"dag": each(support.score, queries), "pairs": each(slow.score, encoded)}
            dag, pairs = (times / len(queries) for times in interleaved(runs, 3).values())
            count = matching_pairs(supports, queries, key)
            figures = duration(dag), duration(pairs), ratio(pairs, dag), f"{count:,.0f}"
            per_pair = f"{1e9 * np.median(dag) / count:.1f}"
            row(f"{name} ({len(supports):,})", type(kernel).__name__, *figures, per_pair)


def classes() -> None:
    table("Kernel", "1 output", "6 classes", "50 classes", "50 against 6")
    supports, queries = trees(corpora.trec_view(), 5000), trees(corpora.trec_view("grct", "test"))
    for kernel in (SST(), PTK()):
        runs = {str(n): each(weighted(kernel, supports, n).score, queries) for n in (1, 6, 50)}
        one, few, many = (times / len(queries) for times in interleaved(runs, 9).values())
        row(type(kernel).__name__, *map(duration, (one, few, many)), ratio(many, few))


def smoothed() -> None:
    if not (model := os.environ.get("ONLINE_TK_SPACY_VECTORS")):
        print("\nSPTK is left out: set ONLINE_TK_SPACY_VECTORS to spaCy's en_core_web_lg.")
        return
    supports, queries = (
        trees(corpora.trec_view("lct"), 5000),
        trees(corpora.trec_view("lct", "test")),
    )
    kernels = {"PTK": PTK(), "SPTK": SPTK(WordVectors(model, center=supports))}
    keys = label, lambda node: (part_of_speech(node.label) or node.label,)
    counts = [matching_pairs(supports, queries, key) for key in keys]
    runs = {name: each(weighted(k, supports).score, queries) for name, k in kernels.items()}
    plain, smooth = (times / len(queries) for times in interleaved(runs).values())
    table("Kernel, on LCT", "A tree", "Node pairs", "ns a pair", "A pair, against PTK")
    for name, times, count in zip(kernels, (plain, smooth), counts, strict=True):
        per_pair = f"{1e9 * np.median(times) / count:.1f}"
        row(
            name,
            duration(times),
            f"{count:,.0f}",
            per_pair,
            ratio(times / count, plain / counts[0]),
        )


def learning() -> None:
    stream = corpora.trec_view()
    features = [(baseline.trec_features(x), y) for x, y in corpora.trec()]
    models = {
        "`OnlineSVM(SST(), budget=500)`": partial(tk.OnlineSVM, SST(), budget=500),
        "`OnlineSVM(budget=None)`": partial(tk.OnlineSVM, budget=None),
        "`OnlineSVM()`": tk.OnlineSVM,
        "`Classifier()`, given the trees alone": tk.Classifier,
        "`TableSVM()`, given the trees alone": tk.TableSVM,
    }
    runs = {name: lambda new=new: baseline.hits(new(), stream) for name, new in models.items()}
    runs["The River baseline"] = lambda: baseline.hits(baseline.river_baseline(), features)
    seconds = interleaved(runs, 3)
    table("Predict and learn all of TREC", "In all", "A step", "Time against the River baseline")
    for name, times in seconds.items():
        against = ratio(times, seconds["The River baseline"])
        row(name, duration(times), duration(times / len(stream)), against)


def parsing() -> None:
    table("Parse", "`Tree.parse`", "`nltk.Tree.fromstring`", "Ratio")
    for name, load in CORPORA.items():
        texts = [text for text in map(str, trees(load("train"), 2000)) if "\\" not in text]
        runs = {"ours": each(tk.Tree.parse, texts), "nltk": each(nltk.Tree.fromstring, texts)}
        ours, theirs = (times / len(texts) for times in interleaved(runs).values())
        row(name, duration(ours), duration(theirs), ratio(theirs, ours))


def threads() -> None:
    model, queries = tk.OnlineSVM(budget=None), trees(corpora.trec_view())
    baseline.hits(model, corpora.trec_view())
    table("PTK, wall clock", "One thread", "Two threads", "Ratio")
    for name, work in {
        "`predict_many`": partial(model.predict_many, queries),
        "`gram`": partial(PTK().gram, queries),
    }.items():
        runs = {str(n): partial(work, threads=n) for n in (1, 2)}
        one, two = interleaved(runs, clock=time.perf_counter).values()
        row(name, duration(one), duration(two), ratio(one, two))


if __name__ == "__main__":
    parts = {f.__name__: f for f in (scoring, classes, smoothed, learning, parsing, threads)}
    if set(sys.argv[1:]) - parts.keys():
        raise SystemExit(__doc__)
    for part in sys.argv[1:] or parts:
        parts[part]()
