"""What differs between kinds of learner: their labels, their answers and how those are judged."""

from __future__ import annotations

from typing import Any

from river.base import AnomalyDetector, Classifier, MultiLabelClassifier, Regressor

from online_tk.learners.ranker import Ranker
from online_tk.streaming.labels import Labels
from online_tk.streaming.tasks.base import Task as Task
from online_tk.streaming.tasks.classification import Classification as Classification
from online_tk.streaming.tasks.classification import MultiLabel as MultiLabel
from online_tk.streaming.tasks.scoring import Novelty as Novelty
from online_tk.streaming.tasks.scoring import Ranking as Ranking
from online_tk.streaming.tasks.scoring import Regression as Regression
from online_tk.utils.errors import InputError, brief

_TASKS: list[tuple[type, type[Task]]] = [
    (Ranker, Ranking),
    (Classifier, Classification),
    (MultiLabelClassifier, MultiLabel),
    (Regressor, Regression),
    (AnomalyDetector, Novelty),
]


def task_of(model: Any, labels: Labels) -> Task:
    for kind, task in _TASKS:
        if isinstance(model, kind):
            return task(model, labels)
    found = "None" if model is None else f"a {brief(type(model).__name__)[1:-1]}"
    raise InputError(f"a run needs a learner, such as tk.Classifier(), not {found}")
