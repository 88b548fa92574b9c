"""From a learner's raw input to what its kernel sees."""

from __future__ import annotations

from typing import Any

from online_tk.errors import InputError, brief
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree

_IMMUTABLE = (str, Tree, float, int, bool, type(None))


class Preparation:
    """Applies `prepare` (a transformer, a function, or a list of them in order), then the kernel.

    Parsing is the dear part of a step, so the last result is kept for the `learn_one` that follows
    a `predict_one`. It is keyed by the input's value, since dicts get changed and rebuilt.
    """

    def __init__(self, prepare: Any, kernel: Kernel) -> None:
        self._kernel = kernel
        self._steps = steps_of(prepare)
        self._last: tuple[Any, View] | None = None

    def prepared(self, x: Any) -> Any:
        for step in self._steps:
            x = step.transform_one(x) if hasattr(step, "transform_one") else step(x)
        return x

    def view(self, x: Any) -> View:
        if type(x) is Tree and not self._steps:
            return self._kernel._view(x)
        key = _snapshot(x)
        if key is not None and (last := self._last) is not None and last[0] == key:
            return last[1]
        view = self._kernel._view(self.prepared(x))
        self._last = key, view
        return view

    def prepared_many(self, xs: list[Any]) -> list[Any]:
        for step in self._steps:
            # Ours take lists. Other transformers' `transform_many` takes only a DataFrame.
            if hasattr(step, "transform_many") and type(step).__module__.startswith("online_tk."):
                xs = step.transform_many(xs)
            else:
                xs = list(map(getattr(step, "transform_one", step), xs))
        return xs

    def views(self, xs: list[Any]) -> list[View]:
        return self._kernel._views(self.prepared_many(xs))


def steps_of(prepare: Any) -> list[Any]:
    if prepare is None:
        return []
    if isinstance(getattr(prepare, "steps", None), dict):  # A River pipeline.
        prepare = list(prepare.steps.values())
    steps = list(prepare) if isinstance(prepare, (list, tuple)) else [prepare]
    for step in steps:
        if isinstance(step, type) or not (hasattr(step, "transform_one") or callable(step)):
            raise InputError(
                f"prepare must be a transformer, a function or a list of them, not {brief(step)}"
            )
    return steps


def _snapshot(x: Any) -> Any:
    """A copy of x that later changes cannot reach, or None if there is no cheap one."""
    if type(x) in _IMMUTABLE:
        return x
    if type(x) is not dict:
        return None
    copy = dict(x)
    for name, value in x.items():
        if type(value) is dict and all(type(item) in _IMMUTABLE for item in value.values()):
            copy[name] = dict(value)
        elif type(value) not in _IMMUTABLE:
            return None
    return copy
