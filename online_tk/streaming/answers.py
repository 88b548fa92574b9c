"""What a run says about a record."""

from __future__ import annotations

from typing import Any, NamedTuple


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
