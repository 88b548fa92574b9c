"""`Observer`: being told what a run does."""

from __future__ import annotations

from typing import Any

from online_tk.streaming.answers import Answer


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
