"""What a run says about a record."""

from __future__ import annotations

import json
from typing import Any, NamedTuple


class _Answer(NamedTuple):
    n: int
    id: Any
    label: Any
    probabilities: dict[Any, Any]
    x: dict[str, Any]


class Answer(_Answer):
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
    unsure, ask
        As in a `Verdict`, if the run has a `Doubt`. These two are not part of the tuple.
    """

    unsure: bool = False
    ask: bool = False


def json_line(value: Any) -> str:
    """JSON on one line, in ASCII, so that it is as safe in a terminal as in a pipe."""
    return json.dumps(_with_plain_keys(value), default=str)


def _with_plain_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key if isinstance(key, (str, int, float)) else str(key): _with_plain_keys(item)
        for key, item in value.items()
    }
