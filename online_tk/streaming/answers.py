"""What a run says about a record, and `Observer`, which is told what a run does."""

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


class Observer:
    """Is told what a `Run` does, in the run's own thread. Override the methods that you need.

    Examples
    --------
    >>> import io
    >>> import online_tk as tk
    >>> class Mistakes(tk.Observer):
    ...     def on_label(self, answer, y, seconds):
    ...         if answer.label != y:
    ...             print(f"{answer.id}: said {answer.label}, not {y}")
    >>> feed = io.StringIO('{"id": "a", "tree": "(S (WH who))", "label": "person"}')
    >>> answers = list(tk.Run(feed, model=tk.OnlineSVM(), observers=[Mistakes()]))
    a: said None, not person
    """

    def on_example(self, x: dict[str, Any]) -> None:
        """The model is about to see an example. An error raised here ends the run."""

    def on_answer(self, answer: Answer, waits: bool, seconds: float) -> None:
        """An answer has been given, in `seconds`. If it `waits`, its label may come later."""

    def on_label(self, answer: Answer, y: Any, seconds: float) -> None:
        """The model has learned `y`, in `seconds`. It is not called for a correction.

        Here `answer` has the model's best guess, even if that was unsure, and no probabilities.
        """

    def on_forget(self, x: dict[str, Any]) -> None:
        """An example, or all those with the id that is alone in `x`, must not be kept."""

    def on_tick(self) -> None:
        """A record is done, or the feed has been silent for a moment."""

    def on_flush(self) -> None:
        """The run is about to save or to wait, so output that was held back is due."""
