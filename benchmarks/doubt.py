"""What `Doubt` delivers on BANKING77: a precision, spotting unknown intents, and asking for labels.

Run: python -m benchmarks.doubt [precision] [unknown] [misfits] [asking]
"""

from __future__ import annotations

import copy
import random
import sys
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import online_tk as tk
from benchmarks.corpora import Examples, banking77

SEEDS = (0, 1, 2)
TARGETS = (0.95, 0.98)
UNKNOWN = 10
SHARE = 0.3
SAMPLES = (0.1, 0.3, 1.0)


def shuffled(split: str, seed: int) -> Examples:
    examples = list(banking77(split))
    random.Random(seed).shuffle(examples)
    return examples


def spread(values: Any, form: str = ".1%") -> str:
    return f"{np.mean(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def linear_svm_scores(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The batch rival's classes, and its scores for the test."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    svm = make_pipeline(make_union(words, letters), LinearSVC(random_state=0))
    svm.fit([x["text"] for x, _ in train], [y for _, y in train])
    return svm.classes_, svm.decision_function([x["text"] for x, _ in test])


def best_coverage(confidences: Any, hits: Any, target: float) -> float:
    """The coverage of the best threshold in hindsight."""
    ordered = np.array(hits)[np.argsort(-np.array(confidences))]
    precisions = np.cumsum(ordered) / np.arange(1, len(ordered) + 1)
    return (np.flatnonzero(precisions >= target).max(initial=-1) + 1) / len(ordered)


def precision() -> None:
    """One pass with every label, and then the test set with none."""
    found: dict[float, list[Any]] = {target: [] for target in TARGETS}
    classes, scores = linear_svm_scores(banking77("train"), banking77("test"))
    svm_hits = classes[scores.argmax(axis=1)] == [y for _, y in banking77("test")]
    svm_margins = np.diff(np.sort(scores)[:, -2:]).ravel()
    for seed in SEEDS:
        model = tk.Classifier()
        doubts = {target: tk.Doubt(precision=target) for target in TARGETS}
        streams: dict[float, list[Any]] = {target: [] for target in TARGETS}
        for x, y in shuffled("train", seed):
            probabilities = model.predict_proba_one(x)
            model.learn_one(x, y)
            for target, doubt in doubts.items():
                verdict = doubt.judge(probabilities)
                doubt.update(verdict, y)
                streams[target].append((verdict, y))
        test = [(model.predict_proba_one(x), y) for x, y in shuffled("test", seed)]
        for target, doubt in doubts.items():
            tested = [(doubt.judge(probabilities), y) for probabilities, y in test]
            hits = [verdict.guess == y for verdict, y in tested]
            best = best_coverage([verdict.confidence for verdict, _ in tested], hits, target)
            found[target].append([*delivered(streams[target]), *delivered(tested), best])
    header(
        "Asked for",
        "Stream: precision",
        "coverage",
        "Test: precision",
        "coverage",
        "Best coverage in hindsight",
        "The same for the linear SVM",
    )
    for target, runs in found.items():
        rival = best_coverage(svm_margins, svm_hits, target)
        row(f"{target:.0%}", *map(spread, zip(*runs, strict=True)), f"{rival:.1%}")


def delivered(judged: list[tuple[tk.Verdict, Any]]) -> tuple[float, float]:
    """The precision and the coverage."""
    hits = [verdict.label == y for verdict, y in judged if not verdict.unsure]
    return float(np.mean(hits)), len(hits) / len(judged)


def unknown() -> None:
    """Ten intents, drawn anew for each seed, are missing from training but not from the test."""
    test = banking77("test")
    areas: dict[str, list[float]] = {}
    for seed in SEEDS:
        missing = random.Random(seed).sample(sorted({y for _, y in test}), UNKNOWN)
        train = [(x, y) for x, y in shuffled("train", seed) if y not in missing]
        model = tk.Classifier()
        for x, y in train:
            model.learn_one(x, y)
        xs = [x for x, _ in test]
        signs = {
            "`Classifier`, best probability": [
                max(p.values()) for p in model.predict_proba_many(xs)
            ],
            "`Classifier`, best score": [max(s.values()) for s in model.decision_many(xs)],
            "Linear SVM, best score": linear_svm_scores(train, test)[1].max(axis=1),
        }
        for name, sign in signs.items():
            is_known = [y not in missing for _, y in test]
            areas.setdefault(name, []).append(roc_auc_score(is_known, sign))
    header("Sign of an unknown intent", "ROC area")
    for name, values in areas.items():
        row(name, spread(values, ".3f"))


def misfits() -> None:
    """The same ten intents come only in the test, where a random sample of answers gets labels."""
    found: dict[float, list[Any]] = {share: [] for share in SAMPLES}
    for seed in SEEDS:
        test = shuffled("test", seed)
        missing = random.Random(seed).sample(sorted({y for _, y in test}), UNKNOWN)
        model = tk.Classifier()
        trained = tk.Doubt(precision=TARGETS[0])
        for x, y in shuffled("train", seed):
            if y not in missing:
                trained.update(trained.judge(model.predict_proba_one(x)), y)
                model.learn_one(x, y)
        answers = model.predict_proba_many([x for x, _ in test])
        for share, runs in found.items():
            doubt, draws, judged = copy.deepcopy(trained), random.Random(seed), []
            for probabilities, (_, y) in zip(answers, test, strict=True):
                judged.append((doubt.judge(probabilities), y))
                if draws.random() < share:
                    doubt.update(*judged[-1])
            runs.append(delivered(judged))
    header("Answers that get a label", f"Precision, for {TARGETS[0]:.0%}", "Coverage")
    for share, runs in found.items():
        row(f"{share:.0%}", *map(spread, zip(*runs, strict=True)))


def asking() -> None:
    """The random labels are exactly as many as were asked for."""
    results: dict[str, list[tuple[float, float]]] = {"Asked for": [], "Random": []}
    for seed in SEEDS:
        train = shuffled("train", seed)
        model = tk.Classifier()
        doubt = tk.Doubt(ask=SHARE)
        asked = 0
        for x, y in train:
            if doubt.judge(model.predict_proba_one(x)).ask:
                model.learn_one(x, y)
                asked += 1
        results["Asked for"].append((asked / len(train), accuracy(model)))
        model = tk.Classifier()
        for x, y in random.Random(seed).sample(train, asked):
            model.learn_one(x, y)
        results["Random"].append((asked / len(train), accuracy(model)))
    header("Labels", "Share of the stream", "Test accuracy")
    for name, runs in results.items():
        row(name, *map(spread, zip(*runs, strict=True)))


def accuracy(model: Any) -> float:
    xs, ys = zip(*banking77("test"), strict=True)
    return float(np.mean(np.array(model.predict_many(xs)) == ys))


if __name__ == "__main__":
    parts = {"precision": precision, "unknown": unknown, "misfits": misfits, "asking": asking}
    for name in sys.argv[1:] or parts:
        parts[name]()
