"""What class weights do for a class of 4%.

In TREC, 4% of the questions have the fine class ENTY:other. In the film reviews, the negative ones
are thinned to 4%. Online models are judged on the stream. The batch rival is cross-validated in
five folds, so on average it has seen more.
"""

from __future__ import annotations

from typing import Any

import online_tk as tk
from benchmarks import corpora, rivals
from benchmarks.harness import Examples, answers, header, remembered, row, size

SHARE = 0.04


def streams() -> dict[str, Examples]:
    """The label is whether an example is of the rare class."""
    rare, share = size(("ENTY:other", SHARE), ("HUM:ind", 0.5))
    questions = [(x, y == rare) for x, y in corpora.trec_text(fine=True)]
    reviews = corpora.shuffled(corpora.sentiment())
    common = [(x, False) for x, y in reviews if y == "pos"]
    thinned = [(x, True) for x, y in reviews if y == "neg"]
    thinned = thinned[: round(len(common) * share / (1 - share))]
    return {"TREC": corpora.shuffled(questions), "Sentiment": corpora.shuffled(common + thinned)}


def cross_validated(examples: Examples) -> list[Any]:
    from sklearn.model_selection import KFold, cross_val_predict

    xs, ys = map(list, zip(*examples, strict=True))
    model = rivals.batch_svm(class_weight="balanced")
    return list(cross_val_predict(model, xs, ys, cv=KFold(5)))


MODELS = {
    "`Classifier()`": lambda own: answers(tk.Classifier(), own),
    '`class_weight="balanced"`': lambda own: answers(tk.Classifier(class_weight="balanced"), own),
    "River": lambda own: answers(rivals.river(), rivals.seen_through(rivals.features, own)),
    "Batch `LinearSVC`, balanced": cross_validated,
}


def figures(model: str, examples: Examples) -> list[float]:
    from sklearn.metrics import precision_recall_fscore_support as scores

    said = list(map(bool, MODELS[model](examples)))
    precision, recall, f1, _ = scores([y for _, y in examples], said, zero_division=0)
    return [100 * float(value) for value in (precision[-1], recall[-1], f1.mean())]


def rare_class() -> None:
    found = streams()
    columns = [cell for name in found for cell in (f"{name}: precision", "recall", "macro F1")]
    header("Model", *columns)
    for model in MODELS:
        cells = [remembered(f"rare {n}, {model}", figures, model, found[n]) for n in found]
        row(model, *(value for own in cells for value in own))


TABLES = [rare_class]
