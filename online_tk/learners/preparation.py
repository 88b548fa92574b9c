"""From a learner's raw input to the example that it learns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from online_tk.engines.machine.example import NO_ORIGIN, UNKNOWN, Example, Origin
from online_tk.features.fields import is_tree
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief, check_flag

MAX_TEXT = 2000  # The characters of an example's text that are kept.

_IMMUTABLE = (str, Tree, float, int, bool, type(None))


class Preparation:
    """Applies `prepare` (a transformer, a function, or a list of them in order), then `view`.

    Parsing is the dear part of a step, so the last result is kept for the `learn_one` that follows
    a `predict_one`. It is keyed by the input's value, since dicts get changed and rebuilt.
    """

    def __init__(self, prepare: Any, view: Callable[[Any], View], keep_text: bool = True) -> None:
        self._view = view
        self._keep_text = check_flag("keep_text", keep_text)
        self._steps = steps_of(prepare)
        self._last: tuple[Any, Example] | None = None

    def prepared(self, x: Any) -> Any:
        for step in self._steps:
            x = step.transform_one(x) if hasattr(step, "transform_one") else step(x)
        return x

    def example(self, x: Any) -> Example:
        key = x if type(x) is Tree else _snapshot(x)
        last = self._last
        if key is not None and last is not None and (last[0] is key or last[0] == key):
            return last[1]
        example = self._example(x, self.prepared(x) if self._steps else x)
        self._last = key, example
        return example

    def prepared_many(self, xs: list[Any]) -> list[Any]:
        for step in self._steps:
            # Ours take lists. Other transformers' `transform_many` takes only a DataFrame.
            if hasattr(step, "transform_many") and type(step).__module__.startswith("online_tk."):
                xs = step.transform_many(xs)
            else:
                xs = list(map(getattr(step, "transform_one", step), xs))
        return xs

    def examples(self, xs: Any) -> list[Example]:
        """Those of a list, or of a DataFrame's rows."""
        examples = []
        xs = listed(xs)
        for number, (x, prepared) in enumerate(zip(xs, self.prepared_many(xs), strict=True)):
            try:
                examples.append(self._example(x, prepared))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        return examples

    def wanted(self, x: Any) -> Example:
        """As `example`, but a dict with nothing but an id stands for the example with that id."""
        if isinstance(x, Mapping) and x.keys() == {"id"}:
            return Example(UNKNOWN, self._origin(x))
        return self.example(x)

    def clear(self) -> None:
        self._last = None

    def _example(self, x: Any, prepared: Any) -> Example:
        return Example(self._view(prepared), NO_ORIGIN if type(x) is Tree else self._origin(x))

    def _origin(self, x: Any) -> Origin:
        name = None
        text = None
        if isinstance(x, Mapping):
            name = x.get("id")
            text = x.get("text")
        elif isinstance(x, str) and not (is_tree(x) and x.rstrip().endswith(")")):
            text = x
        if isinstance(name, np.integer):
            name = int(name)
        return Origin(
            name if type(name) in (str, int) else None,
            str(text[:MAX_TEXT]) if self._keep_text and isinstance(text, str) else None,
        )


def listed(xs: Any) -> list[Any]:
    if is_frame(xs):
        return xs.to_dict("records")
    if isinstance(xs, (str, dict)) or not isinstance(xs, Iterable):
        raise InputError(f"expected a list of examples or a DataFrame, found {brief(xs)}")
    return list(xs)


def is_frame(xs: object) -> bool:
    """Whether this is a pandas DataFrame, found without importing pandas."""
    return any(cls.__name__ == "DataFrame" for cls in type(xs).__mro__) and hasattr(xs, "index")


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
