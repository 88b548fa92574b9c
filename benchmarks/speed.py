"""Time and memory. Run it on an idle machine: it takes about three minutes."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import corpora, rivals
from benchmarks.harness import Examples, Stream, duration, header, interleaved, ratio, row, size
from benchmarks.pairwise import PairwiseSum
from online_tk.kernels import PTK, SST

ROUNDS = 3


def each(function: Callable[[Any], object], items: Iterable[Any]) -> Callable[[], object]:
    return lambda: [function(item) for item in items]


def megabytes(n: int) -> str:
    return f"{n / 1e6:.1f} MB"


def file_size(model: Any) -> int:
    with tempfile.TemporaryDirectory() as folder:
        tk.save(model, path := Path(folder, "model.otk"))
        return path.stat().st_size


def timed_pass(model: Any, stream: Stream) -> tuple[float, float, float]:
    """The mean and the 99.9th percentile of a step, and the mean of a prediction afterwards."""
    marks = [time.perf_counter()]
    for x, y in stream.train:
        model.predict_one(x)
        model.learn_one(x, y)
        marks.append(time.perf_counter())
    steps = np.diff(marks)
    start = time.perf_counter()
    for x, _ in stream.test:
        model.predict_one(x)
    prediction = (time.perf_counter() - start) / len(stream.test)
    return steps.mean(), np.percentile(steps, 99.9), prediction


def passes(title: str, ours: dict[str, Any], stream: Stream, text: Stream) -> None:
    """Our models on a stream, and a rival on its text, whose features are made beforehand."""
    if rivals.VowpalWabbit.is_installed:
        rival, view = "Vowpal Wabbit", rivals.VowpalWabbit.line
        make_rival = partial(rivals.VowpalWabbit, text.train)
    else:
        rival, view, make_rival = "River", rivals.features, rivals.river
    runs = {name: (make, stream) for name, make in ours.items()}
    runs[rival] = make_rival, Stream(*(rivals.seen_through(view, part) for part in text))
    for make, own in runs.values():
        timed_pass(make(), Stream(own.train[:700], own.test[:10]))  # Compiling is not timed.
    times: dict[str, list[Any]] = {name: [] for name in runs}
    models = {}
    for _ in range(size(ROUNDS, 1)):
        for name, (make, own) in runs.items():
            models[name] = make()
            times[name].append(timed_pass(models[name], own))
    header(title, "A step", f"Against {rival}", "99.9th percentile", "A prediction", "File")
    for name, model in models.items():
        step, slowest, prediction = np.transpose(times[name])
        against = "" if name == rival else ratio(step, np.transpose(times[rival])[0])
        saved = "" if name == rival else megabytes(file_size(model))
        row(name, duration(step), against, duration(slowest), duration(prediction), saved)


def texts() -> None:
    stream = corpora.stream("BANKING77")
    models = {"`Classifier()`": tk.Classifier, "`TableSVM()`": tk.TableSVM}
    passes("BANKING77's text", models, stream, stream)


def trees() -> None:
    models = {
        "`Classifier()`": tk.Classifier,
        "`OnlineSVM()`": tk.OnlineSVM,
        "`OnlineSVM(SST(), budget=500)`": partial(tk.OnlineSVM, SST(), budget=500),
        "`KernelPerceptron()`": tk.KernelPerceptron,
    }
    stream = Stream(corpora.trec_view(), corpora.trec_view(split="test"))
    passes("TREC's trees", models, stream, Stream(corpora.trec_text(), corpora.trec_text("test")))


def weighted(kernel: Any, supports: list[tk.Tree], n_outputs: int = 1) -> tk.SupportSet:
    support = tk.SupportSet(kernel, n_outputs=n_outputs)
    weights = np.random.default_rng(0).normal(size=(len(supports), n_outputs))
    for tree, own in zip(supports, weights, strict=True):
        support.add(tree, own)
    return support


def scoring() -> None:
    """The DAG against a compiled sum over the same supports, which must give the same scores."""
    loaders: dict[str, Callable[[str], Examples]] = {
        "TREC": lambda split: corpora.trec_view(split=split),
        "GUM, constituency": lambda split: corpora.trees(f"gum/{split}.ptb.gz"),
        "INEX": corpora.inex,
    }
    header("Supports", "Kernel", "DAG", "Pair by pair", "Times as fast")
    for name, load in loaders.items():
        supports = [x for x, _ in load("train")]
        queries = [x for x, _ in load("test")[:200]]
        for kernel in (SST(), PTK()):
            support = weighted(kernel, supports)
            weights = np.array([support.weights(key)[0] for key in support])
            slow = PairwiseSum(supports, weights, partial=isinstance(kernel, PTK))
            encoded = [slow.encode([x]) for x in queries]
            for x, coded in zip(queries[:20], encoded, strict=False):
                np.testing.assert_allclose(support.score(x), slow.score(coded), atol=1e-9)
            runs = {"dag": each(support.score, queries), "pairs": each(slow.score, encoded)}
            dag, pairs = (times / len(queries) for times in interleaved(runs, ROUNDS).values())
            title = f"{name} ({len(supports):,})"
            row(title, type(kernel).__name__, duration(dag), duration(pairs), ratio(pairs, dag))


def growth() -> None:
    """Synthetic questions with ever-new words, and six outputs."""
    sizes = size((500, 5_000, 50_000), (20,))
    questions = [x["tree"] for x, _ in tk.datasets.Questions().take(sizes[-1] + 200)]
    queries = questions[-200:]
    header("Supports", "DAG nodes", "Scoring with SST", "With PTK", "Memory, with PTK")
    for n in sizes:
        subset, part = (weighted(kernel, questions[:n], 6) for kernel in (SST(), PTK()))
        runs = {"SST": each(subset.score, queries), "PTK": each(part.score, queries)}
        times = [duration(own / len(queries)) for own in interleaved(runs, ROUNDS).values()]
        row(n, part.n_nodes, *times, megabytes(part.nbytes))


def batch() -> None:
    """`fit` on TREC with C=8, calibration included, on one thread."""
    xs, ys = zip(*corpora.trec_view(), strict=True)
    kernel = PTK(leaf_weight=5)
    models = {
        "`OnlineSVM(budget=None)`": tk.OnlineSVM(kernel, C=8, budget=None),
        "`CuttingPlaneSVM()`": tk.CuttingPlaneSVM(kernel, C=8, max_planes=size(200, 3)),
    }
    for model in models.values():
        model.fit(xs[:50], ys[:50])
    runs = {name: partial(model.fit, xs, ys, threads=1) for name, model in models.items()}
    header("TREC's trees", *models)
    row("`fit`", *map(duration, interleaved(runs, 1, warm_up=False).values()))


def start() -> None:
    learn = (
        "model = tk.Classifier()\n"
        "for x, y in tk.datasets.Questions().take(20): model.predict_one(x); model.learn_one(x, y)"
    )
    works = {"`import online_tk`": "", "Learning 20 trees, the first time": learn, "Later": learn}
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        empty = {"NUMBA_CACHE_DIR": cache, "NUMBA_CACHE_LOCATOR_CLASSES": ""}
        environment = os.environ | size(empty, {})
        for code in works.values():
            begun = time.perf_counter()
            command = [sys.executable, "-c", f"import online_tk as tk\n{code}"]
            subprocess.run(command, check=True, env=environment)
            seconds.append(time.perf_counter() - begun)
    header("A new process", *works)
    row("Wall clock", *map(duration, seconds))


TABLES = [texts, trees, scoring, growth, batch, start]
