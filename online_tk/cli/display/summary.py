"""What `learn`, `inspect` and `predict --evaluate` say of a model and of its results."""

from __future__ import annotations

import math
import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from online_tk.cli.display.terminal import Update, counted, progress
from online_tk.learners.base import Summary
from online_tk.recipes.describing import outline
from online_tk.streaming.labels import class_named
from online_tk.streaming.monitoring.coverage import Coverage
from online_tk.streaming.tasks.base import Figures, Tally
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

_SHARES = ("accuracy", "macro_f1", "micro_f1", "map", "mrr", "coverage", "precision")
_NAMES = {
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "mean_score": "mean score",
    "roc_auc": "ROC AUC",
    "r2": "R²",
    **{name: name.upper() for name in ("map", "mrr", "mae", "rmse")},
}
_MOST_CLASSES = 60
_LEARNERS = {
    "classifier": "the default classifier",
    "table": "a table of word weights",
    "svm": "an SVM",
    "perceptron": "a perceptron",
    "pa": "a passive-aggressive classifier",
    "cutting-plane": "an SVM from cutting planes",
    "multilabel": "a classifier for several labels",
    "svr": "an SVM for numbers",
    "novelty": "a novelty detector",
    "oneclass": "a one-class SVM",
    "ranker": "a ranker",
    "Blend": "a blend of classifiers",
    "FragmentClassifier": "a linearized classifier",
}


def described(summary: Summary) -> str:
    """What kind of model it is, in a few words."""
    values = outline(summary)
    words = _LEARNERS.get(values["learner"], f"a {values['learner']}")
    if not summary.reads_content:
        words += f" with the kernel {values['kernel']}"
        if values["supports"]:
            words += f", which keeps {counted(values['supports'], 'example')} as supports"
    if values["drift_alarms"]:
        words += f", after {counted(values['drift_alarms'], 'drift alarm')}"
    return words


def command(words: Sequence[str]) -> str:
    return shlex.join(["online-tk", *words])


def stage(title: str, tally: Tally | None) -> AbstractContextManager[Update]:
    """A progress bar, with the tally's headline."""

    def so_far() -> str:
        if tally is None:
            return ""
        name = tally.headline
        return f"{tally.examples:,} examples, {_figure(name, tally.figures()[name])}"

    return progress(title, so_far)


def _figure(name: str, value: float | None) -> str:
    form = ".1%" if name in _SHARES else "," if isinstance(value, int) else ".4g"
    return f"{_NAMES.get(name, name)} {'-' if value is None else format(value, form)}"


def figures(values: Figures) -> str:
    return ", ".join(_figure(name, value) for name, value in values.items() if value is not None)


def test_line(tally: Tally, which: str = "") -> str:
    examples = f"{counted(tally.examples, 'example')} {which}".rstrip()
    return f"{figures(tally.figures())}, on {examples}" if tally.examples else examples


def show(lines: Mapping[str, str]) -> None:
    for title, line in lines.items():
        print(f"{title:<9}{printable(line)}")


def show_classes(tally: Tally) -> None:
    classes = list(tally.by_class().items())
    rows = [
        [f"{row['examples']:,}", *(f"{row[n]:.1%}" for n in ("precision", "recall", "f1")), label]
        for label, row in classes[:_MOST_CLASSES]
    ]
    if more := len(classes) - len(rows):
        rows.append(["", "", "", "", f"and {more:,} more; --json has them all"])
    _show_table(["examples", "precision", "recall", "F1", "class"], rows)


def show_coverage(coverage: Coverage) -> None:
    """Print accuracy against coverage, and the commonest confusions."""
    curve = []
    for row in coverage.curve():
        least = math.floor(row["confidence"] * 1e4) / 1e4
        curve.append(
            [f"{row['coverage']:.1%}", f"{row['accuracy']:.1%}", f"--confidence {least:.4f}"]
        )
    _show_table(["answered", "accuracy", "with"], curve)
    confusions = []
    for row in coverage.confusions():
        answer = "nothing" if row["answer"] is None else row["answer"]
        confusions.append([f"{row['examples']:,}", f"{row['label']} taken for {answer}"])
    _show_table(["examples", "commonest confusions"], confusions)


def _show_table(header: list[str], rows: list[list[Any]]) -> None:
    """Numbers, and then a text that may be a user's. A blank line follows."""
    if rows:
        widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header) - 1)]
        for *numbers, text in [header, *rows]:
            print(*map(str.rjust, numbers, widths), printable(text), sep="  ")
        print()


def label_named(model: Any, name: str | None) -> Any:
    """The model's label that is written so, whatever its type. None gives None."""
    labels = list(model.summary().classes)
    label = None if name is None else class_named(labels, name)
    if name is not None and label is None:
        known = f"its labels are {brief(labels)}" if labels else "it has none"
        raise InputError(f"the model has no label {brief(name)}; {known}")
    return label
