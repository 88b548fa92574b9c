"""What `Doubt` gives on BANKING77: a precision, a sign of new intents, and labels to ask for."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

import online_tk as tk
from benchmarks import corpora, rivals
from benchmarks.harness import Examples, answers, header, held_out_accuracy, remembered, row

TARGETS = (0.95, 0.98)
UNKNOWN = 10
SHARE = 0.3


def rival_scores(train: Examples, test: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The batch rival's classes, and its scores for the test set."""
    svm = rivals.batch_svm().fit(*zip(*train, strict=True))
    return svm.classes_, svm.decision_function([x for x, _ in test])


def best_coverage(confidences: Any, hits: Any, target: float) -> float:
    """The coverage of the best threshold in hindsight."""
    ordered = np.array(hits)[np.argsort(-np.array(confidences))]
    precisions = np.cumsum(ordered) / np.arange(1, len(ordered) + 1)
    return float(100 * (np.flatnonzero(precisions >= target).max(initial=-1) + 1) / len(ordered))


def delivered(judged: list[tuple[tk.Verdict, Any]]) -> str:
    """The precision and the coverage."""
    hits = [verdict.label == y for verdict, y in judged if not verdict.unsure]
    return f"{100 * sum(hits) / max(len(hits), 1):.1f} on {100 * len(hits) / len(judged):.1f}"


def precision() -> None:
    """One pass with every label, and then the test set with none."""
    train, test = corpora.stream("BANKING77")

    def rival_coverages() -> list[float]:
        classes, scores = rival_scores(train, test)
        hits = classes[scores.argmax(axis=1)] == [y for _, y in test]
        margins = np.diff(np.sort(scores)[:, -2:]).ravel()
        return [best_coverage(margins, hits, target) for target in TARGETS]

    model = tk.Classifier()
    seen = []
    for x, y in train:
        seen.append((model.predict_proba_one(x), y))
        model.learn_one(x, y)
    unseen = [(model.predict_proba_one(x), y) for x, y in corpora.shuffled(test)]
    header("Precision asked for", "Stream", "Test", "Best coverage", "That of `LinearSVC`")
    for target, rival in zip(TARGETS, remembered("coverage, rival", rival_coverages), strict=True):
        doubt = tk.Doubt(precision=target)
        stream = []
        for probabilities, y in seen:
            stream.append((doubt.judge(probabilities), y))
            doubt.update(*stream[-1])
        tested = [(doubt.judge(probabilities), y) for probabilities, y in unseen]
        hits = [verdict.guess == y for verdict, y in tested]
        best = best_coverage([verdict.confidence for verdict, _ in tested], hits, target)
        row(f"{target:.0%}", delivered(stream), delivered(tested), best, rival)


def unknown() -> None:
    """Ten intents are missing from training, but not from the test set."""
    from sklearn.metrics import roc_auc_score

    train, test = corpora.stream("BANKING77")
    missing = random.Random(0).sample(sorted({y for _, y in test}), UNKNOWN)
    train = [(x, y) for x, y in train if y not in missing]

    def area(signs: Any) -> str:
        return f"{roc_auc_score([y not in missing for _, y in test], signs):.3f}"

    answers(model := tk.Classifier(), train)
    header("Spotting an unknown intent", "The best probability", "The best score of `LinearSVC`")
    row(
        "ROC area",
        area([max(model.predict_proba_one(x).values()) for x, _ in test]),
        remembered("unknown, rival", lambda: area(rival_scores(train, test)[1].max(axis=1))),
    )


def asking() -> None:
    """The random labels are exactly as many as were asked for."""
    train, test = corpora.stream("BANKING77")
    model = tk.Classifier()
    doubt = tk.Doubt(ask=SHARE)
    asked = 0
    for x, y in train:
        if doubt.judge(model.predict_proba_one(x)).ask:
            model.learn_one(x, y)
            asked += 1
    answers(blind := tk.Classifier(), random.Random(0).sample(train, asked))
    header(f"With {asked / len(train):.0%} of the labels", "Those asked for", "As many at random")
    row("Test accuracy", held_out_accuracy(model, test), held_out_accuracy(blind, test))


TABLES = [precision, unknown, asking]
