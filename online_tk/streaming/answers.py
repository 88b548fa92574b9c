"""What a run says about a record, for each kind of learner."""

from __future__ import annotations

from typing import Any, NamedTuple

from river import base

from online_tk.errors import InputError, brief


class Answer(NamedTuple):
    """What the model said about a record, before it learned from it.

    Attributes
    ----------
    n
        The answer's number, from 1. It goes on across restarts, and a repeated answer repeats it.
    id
        The record's own id, or else its Redis entry's id, or else `n`.
    label
        The prediction: a regressor's is a number, and an anomaly detector's is its score.
    probabilities
        Those of `predict_proba_one`, or `{}` for a learner that has none.
    x
        The example.
    """

    n: int
    id: Any
    label: Any
    probabilities: dict[Any, Any]
    x: dict[str, Any]


def check_model(model: Any) -> Any:
    kinds = base.Classifier, base.MultiLabelClassifier, base.Regressor, base.AnomalyDetector
    if not any(isinstance(model, kind) for kind in kinds):
        found = "None" if model is None else f"a {brief(type(model).__name__)[1:-1]}"
        raise InputError(
            f"a run needs a classifier, a regressor or an anomaly detector, not {found}"
        )
    return model


def is_supervised(model: Any) -> bool:
    return not isinstance(model, base.AnomalyDetector)


def predict(model: Any, x: Any) -> tuple[Any, dict[Any, Any]]:
    if isinstance(model, base.Classifier):
        probabilities = model.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__, default=None), probabilities
    if isinstance(model, base.MultiLabelClassifier):
        return model.predict_one(x), model.predict_proba_one(x)
    return (model.predict_one(x) if is_supervised(model) else model.score_one(x)), {}
