"""The accuracy of the learners on TREC, their probabilities, and why the defaults are as they are.

python -m benchmarks.accuracy [learners] [calibration] [balance] [defaults]
"""

from __future__ import annotations

import argparse
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import online_tk as tk
from benchmarks import baseline, corpora
from benchmarks.corpora import Examples
from online_tk.kernels import PTK, SST

RIVER = "River baseline"
KERNEL = PTK(leaf_weight=5)
LEARNERS: dict[str, Callable[[], Any]] = {
    RIVER: baseline.river_baseline,
    "`OnlineSVM()`": tk.OnlineSVM,
    "`OnlineSVM(budget=None)`": lambda: tk.OnlineSVM(KERNEL, budget=None),
    "`OnlineSVM(budget=500)`": lambda: tk.OnlineSVM(KERNEL, budget=500),
    "`PassiveAggressive(budget=None)`": lambda: tk.PassiveAggressive(KERNEL, budget=None),
    "`KernelPerceptron(budget=None)`": lambda: tk.KernelPerceptron(KERNEL, budget=None),
}
SETTINGS: dict[str, dict[str, Any]] = {
    "The defaults": {},
    "`PTK()`": {"kernel": PTK()},
    "`PTK(leaf_weight=10)`": {"kernel": PTK(leaf_weight=10)},
    "`SST(leaf_weight=1)`": {"kernel": SST(leaf_weight=1)},
    "`C=2`": {"C": 2},
    "`C=8`": {"C": 8},
    "`bias=0.05`": {"bias": 0.05},
    "`steps=0`": {"steps": 0},
}
RARE = "ABBR"
BINS = 10


class Run(NamedTuple):
    """A model after one pass, and the probabilities it gave each example before learning it."""

    model: Any
    stream: list[dict[Any, float]]
    seconds: float


def one_pass(model: Any, examples: Examples) -> Run:
    warm = model.clone()  # Loading the compiled code is not part of a pass.
    baseline.hits(warm, examples[:50])
    stream, start = [], time.process_time()
    for x, y in examples:
        stream.append(model.predict_proba_one(x))
        model.learn_one(x, y)
    return Run(model, stream, time.process_time() - start)


def trec_for(name: str, split: str) -> Examples:
    if name == RIVER:
        return [(baseline.trec_features(x), y) for x, y in corpora.trec(split)]
    return corpora.trec_view("grct", split)


@functools.cache
def trec_run(name: str) -> tuple[Run, list[dict[Any, float]]]:
    """A learner's pass over the training questions, and its probabilities for the test ones."""
    run = one_pass(LEARNERS[name](), trec_for(name, "train"))
    return run, [run.model.predict_proba_one(x) for x, _ in trec_for(name, "test")]


def labels(split: str) -> list[Any]:
    return [y for _, y in corpora.trec(split)]


def choices(answers: Sequence[dict[Any, float]]) -> list[Any]:
    return [max(answer, key=answer.__getitem__, default=None) for answer in answers]


def is_right(answers: Sequence[dict[Any, float]], truths: Sequence[Any]) -> np.ndarray:
    return np.array([said == y for said, y in zip(choices(answers), truths, strict=True)])


def confidences(answers: Sequence[dict[Any, float]]) -> np.ndarray:
    return np.array([max(answer.values(), default=0.0) for answer in answers])


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The gap between confidence and accuracy in ten bins of equal width, weighted by size."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


def chance_error(confidence: np.ndarray) -> float:
    """The mean error that these confidences would show on so few examples if they were exact."""
    draws = np.random.default_rng(0).random((1000, len(confidence))) < confidence
    return float(np.mean([calibration_error(confidence, right) for right in draws]))


def precision_recall_f1(said: Sequence[bool], truths: Sequence[bool]) -> tuple[float, ...]:
    """In percent. A ratio with nothing under the line is 0."""
    found = sum(a and b for a, b in zip(said, truths, strict=True))
    named, wanted = sum(said), sum(truths)
    return tuple(100 * found / (n or 1) for n in (named, wanted, (named + wanted) / 2))


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|")


def learners() -> None:
    header("TREC, GRCT view, one pass", "Model", "Stream", "Test", "Supports", "Seconds")
    for name in LEARNERS:
        run, test = trec_run(name)
        row(
            name,
            100 * is_right(run.stream, labels("train")).mean(),
            100 * is_right(test, labels("test")).mean(),
            "" if name == RIVER else f"{len(run.model.support):,}",
            run.seconds,
        )


def calibration() -> None:
    title = f"Expected calibration error on TREC, in {BINS} bins of equal width"
    header(title, "Model", "Stream", "Test", "Test, by chance alone")
    for name in LEARNERS:
        run, test = trec_run(name)
        errors = (
            calibration_error(confidences(run.stream), is_right(run.stream, labels("train"))),
            calibration_error(confidences(test), is_right(test, labels("test"))),
            chance_error(confidences(test)),
        )
        row(name, *(f"{error:.3f}" for error in errors))


def balance() -> None:
    train, test = ([y == RARE for y in labels(split)] for split in ("train", "test"))
    title = f"{RARE} against the rest: {sum(train)} in the stream, {sum(test)} in the test set"
    header(title, "Model", "Stream precision", "Stream recall", "Stream F1", "Test F1")
    models = {
        RIVER: baseline.river_baseline(),
        "`OnlineSVM()`": tk.OnlineSVM(),
        '`OnlineSVM(class_weight="balanced")`': tk.OnlineSVM(class_weight="balanced"),
        "`OnlineSVM(C=1)`": tk.OnlineSVM(C=1),
        '`OnlineSVM(C=1, class_weight="balanced")`': tk.OnlineSVM(C=1, class_weight="balanced"),
    }
    for name, model in models.items():
        run = one_pass(model, [(x, y == RARE) for x, y in trec_for(name, "train")])
        on_stream = [bool(said) for said in choices(run.stream)]
        on_test = [bool(model.predict_one(x)) for x, _ in trec_for(name, "test")]
        row(name, *precision_recall_f1(on_stream, train), precision_recall_f1(on_test, test)[2])


def defaults() -> None:
    header("Stream accuracy, one setting changed", "Setting", "TREC", "GUM", "INEX", "Mean")
    streams = [corpora.trec_view(), corpora.gum(), corpora.inex()]
    flat = [
        trec_for(RIVER, "train"),
        [(baseline.word_features(words), y) for words, y in gum_words()],
        [(baseline.word_features([n.label for n in tree.subtrees()]), y) for tree, y in streams[2]],
    ]
    scores = [baseline.stream_accuracy(baseline.river_baseline(), stream) for stream in flat]
    row(RIVER, *scores, np.mean(scores))
    for name, settings in SETTINGS.items():
        scores = [baseline.stream_accuracy(tk.OnlineSVM(**settings), stream) for stream in streams]
        row(name, *scores, np.mean(scores))


def gum_words() -> Examples:
    """Each sentence's words, with its punctuation."""
    path = corpora.folder() / "gum" / "train.conllu.gz"
    return [(list(x["parse"].words), y) for x, y in tk.read(path, label_from="s_type", view=None)]


TABLES = {table.__name__: table for table in (learners, calibration, balance, defaults)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; by default all")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - set(TABLES):
        parser.error(f"there is no table called {min(unknown)!r}")
    for name in names:
        TABLES[name]()


if __name__ == "__main__":
    main()
