"""Compiling and loading all that a request will need, before the first one comes."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Hashable, Iterable
from typing import Any

from online_tk.streaming.tasks import MultiLabel, Regression, Task, task_of
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError

_STEPS = 24
_BUDGET = 8  # Small enough that the steps include evictions.


def warm_up(task: Task, fields: Iterable[Hashable]) -> None:
    """Take a blank clone of the model through each kind of step. The model itself learns nothing.

    `fields` are those that its kernel names. The examples are made up, as text, trees and
    numbers in turn, and those that the model refuses are passed over.
    """
    names = [name for name in fields if name is not None]
    counts_examples = getattr(task.model, "budget_unit", "examples") == "examples"
    small = {"budget": _BUDGET} if hasattr(task.model, "budget") and counts_examples else {}
    clone = task_of(task.model.clone(small), task.labels)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for step in range(_STEPS):
            for x in _examples(step, names):
                with contextlib.suppress(InputError):
                    _step(task, clone, x, step)


def _examples(step: int, names: list[Hashable]) -> list[dict[Any, Any]]:
    text = f"Is request {step} ready yet?"
    tree = Tree.parse(f"(S (V is) (NP (N request) (CD n{step})) (A ready{step % 3}))")
    return [
        {"text": text},
        {"text": text} | dict.fromkeys(names or ["tree"], tree),
        dict.fromkeys(names, {f"f{step}": 1.0}) or {f"f{step}": 1.0},  # noqa: RUF024
    ]


def _step(task: Task, clone: Task, x: dict[Any, Any], step: int) -> None:
    y: Any = f"class {step % 3}"
    if isinstance(task, MultiLabel):
        y = {y: True}
    elif isinstance(task, Regression):
        y = float(step % 3)
    clone.predict(x)
    clone.learn(x, y)
    if step == _STEPS - 1:
        for _ in range(3):  # Predictions in a row take another path than one before a label.
            task.predict(x)
            clone.predict(x)
        if clone.can_correct:
            clone.correct(x, y)
        clone.require("explain_one")(x)
        clone.model.forget(x)
