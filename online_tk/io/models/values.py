"""The values in a model file, to and from JSON and a block of array data.

JSON's own null, booleans, numbers, strings and lists stand for themselves. Everything else is an
object with one of the keys that `Reader.read` lists. Reading builds only this package's own parts,
River's drift detectors, and those learners and kernels that the program has defined itself.

A part is saved as its constructor's arguments, unless it has `__saved__()`, which gives plain
values, and the class method `__loaded__(values, handed)`.
"""

from __future__ import annotations

import base64
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from river import base

from online_tk.features.reader import steps_of
from online_tk.io.models.migration import migrated
from online_tk.kernels.base import Kernel
from online_tk.kernels.similarity.base import Similarity
from online_tk.learners.base import Learner
from online_tk.trees.tree import Tree
from online_tk.utils.checks import LARGE, expect
from online_tk.utils.errors import InputError, brief

_DTYPES = ("<f8", "<f4", "<i8", "<i4", "|b1", "|u1")
_DETECTORS = (base.DriftDetector, base.BinaryDriftDetector)
# Parts that refer twice to parts that refer twice... would take for ever to print or to clone.
_MAX_PARTS = 100_000
_MAX_BUCKETS = 10_000
# What a part did before it had these arguments. A file that lacks one was saved then.
_ONCE_IMPLIED: dict[str, dict[str, Any]] = {
    "DocumentParser": {"edition": 1},
    "SpacyParser": {"fold": False},
}
_PLAIN = (type(None), bool, int, float, str)
_AS_IS = frozenset({type(None), bool, int, str})


def is_ours(cls: type) -> bool:
    return issubclass(cls, base.Base) and cls.__module__.startswith("online_tk.")


def _is_learner(cls: type) -> bool:
    return issubclass(cls, Learner)


def _is_kernel(cls: type) -> bool:
    return issubclass(cls, Kernel)


def _is_detector(cls: type) -> bool:
    return issubclass(cls, _DETECTORS) and cls.__module__.startswith("river.drift.")


def _find(name: str, *kinds: Callable[[type], bool]) -> Any:
    """The class with this name, of the first kind that has one. Nothing is imported for it."""
    named = []
    waiting: list[type] = [base.Base, *_DETECTORS]
    while waiting:
        cls = waiting.pop()
        if cls.__name__ == name:
            named.append(cls)
        waiting += cls.__subclasses__()
    for is_kind in kinds:
        for cls in filter(is_kind, named):
            return cls
    raise InputError(
        f"it needs a part called {brief(name)}, which this version does not have; "
        "if that is a class of your own, define it before loading"
    )


def _check_detector(kind: type, arguments: dict[str, Any]) -> None:
    """River checks few of a detector's arguments, so one is built and tried."""
    expect(all(type(value) in _PLAIN for value in arguments.values()), "drift detector")
    expect(arguments.get("max_buckets", 0) <= _MAX_BUCKETS, "drift detector")
    detector = kind(**arguments)
    for i in range(100):
        detector.update(i % 3 == 0)


def _is_sound(value: Any) -> bool:
    """Whether the arrays of a state have only numbers that learning could give."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind != "f" or float(np.abs(value).max(initial=0)) <= LARGE
    return all(map(_is_sound, _inner(value)))


def _inner(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else ()


def _arguments(part: Any) -> dict[str, Any]:
    parameters = inspect.signature(type(part)).parameters.values()
    arguments = {p.name: getattr(part, p.name) for p in parameters if p.kind != p.VAR_KEYWORD}
    if _is_detector(type(part)):  # KSWIN keeps its window under an argument's name.
        arguments.pop("window", None)
    return arguments


class Writer:
    def __init__(self) -> None:
        self.blocks: list[bytes] = []
        self._offset = 0
        self._written: dict[object, tuple[int, Any]] = {}
        self._names: Counter[str] = Counter()

    def write(self, value: Any, argument: str | None = None) -> Any:
        """A value that is a constructor's `argument` may be code."""
        if isinstance(value, np.generic):
            value = value.item()
        kind = type(value)
        if kind in _AS_IS:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is Tree:
            return {"tree": str(value)}
        if kind is list:
            return [own if type(own) in _AS_IS else self.write(own, argument) for own in value]
        if kind is tuple:
            return {"tuple": [self.write(item, argument) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[self.write(key), self.write(item)] for key, item in value.items()]}
        if kind is bytes:
            return {"bytes": base64.b64encode(value).decode()}
        if kind is np.ndarray and (dtype := value.dtype.newbyteorder("<").str) in _DTYPES:
            self.blocks.append(value.astype(dtype, copy=False).tobytes())
            self._offset += value.nbytes
            return {"array": [dtype, value.shape, self._offset - value.nbytes]}
        if argument and hasattr(value, "__fspath__"):
            return self.write(value.__fspath__())
        if argument == "prepare" and isinstance(getattr(value, "steps", None), dict):
            return self.write(list(value.steps.values()), argument)
        # Two kernels given one function each wrap it, but it is handed to `load` only once.
        identity = value if isinstance(value, Similarity) else id(value)
        if identity in self._written:
            return {"same": self._written[identity][0]}
        written = self._part(value, argument)
        self._written[identity] = len(self._written), value
        return written

    def _part(self, part: Any, argument: str | None) -> dict[str, Any]:
        name = type(part).__name__
        if is_ours(type(part)) and hasattr(part, "__saved__"):
            handed = self._name(argument or "part")
            return {"made": name, "from": self.write(part.__saved__()), "handed": handed}
        if is_ours(type(part)) or _is_detector(type(part)) or isinstance(part, Learner):
            arguments = {key: self.write(value, key) for key, value in _arguments(part).items()}
            written = {"detector" if _is_detector(type(part)) else "part": name, "with": arguments}
            if isinstance(part, Learner):
                if not _is_sound(state := part.state()):
                    raise InputError(
                        "the model is damaged, and is not saved: it has infinite weights"
                    )
                written["state"] = self.write(state)
            return written
        if argument is None:
            raise InputError(
                f"{brief(part)} cannot be saved: a model file holds labels and keys that are "
                "strings, numbers, booleans or tuples of them"
            )
        code = {"code": self._name(argument), "was": getattr(part, "__name__", name)}
        if isinstance(part, Kernel) and all(type(v) in _PLAIN for v in part.arguments().values()):
            code["arguments"] = self.write(part.arguments())
        return code

    def _name(self, argument: str) -> str:
        self._names[argument] += 1
        count = self._names[argument]
        return argument if count == 1 else f"{argument}_{count}"


class Reader:
    def __init__(self, data: memoryview, handed: Mapping[str, Any]) -> None:
        self._data = data
        self._handed = handed
        self._parts: list[tuple[Any, int]] = []  # Each with the number of parts that it stands for.
        self._n_parts = 0
        self._unread = len(data)
        self.names: list[str] = []  # Those under which a part may be handed in.

    def read(self, value: Any) -> Any:
        match value:
            case list():
                return [self.read(item) for item in value]
            case {"tree": text}:
                return Tree.parse(text)
            case {"tuple": items}:
                return tuple(self.read(item) for item in items)
            case {"dict": pairs}:
                return {self.read(key): self.read(item) for key, item in pairs}
            case {"float": text}:
                return float(text)
            case {"bytes": text}:
                return base64.b64decode(text, validate=True)
            case {"array": [dtype, shape, offset]} if dtype in _DTYPES:
                array = np.frombuffer(self._data, dtype, math.prod(shape), offset)
                self._unread -= array.nbytes
                if self._unread < 0:
                    raise ValueError("its arrays overlap")
                return array.reshape(shape).astype(array.dtype.newbyteorder("="))
            case {"same": number}:
                part, size = self._parts[number]
                self._n_parts += size
                if self._n_parts > _MAX_PARTS:
                    raise ValueError("it has too many parts")
                return part
            case dict():
                before = self._n_parts
                part = self._part(value)
                self._n_parts += 1
                self._parts.append((part, self._n_parts - before))
                return part
        return value

    def _part(self, value: dict[str, Any]) -> Any:
        match value:
            case {"made": name, "from": state, "handed": handed}:
                self.names.append(handed)
                return _find(name, is_ours).__loaded__(self.read(state), self._handed.get(handed))
            case {"code": handed, "was": was}:
                self.names.append(handed)
                if handed not in self._handed and "arguments" in value:
                    return _find(was, _is_kernel)(**self.read(value["arguments"]))
                if handed not in self._handed:
                    raise InputError(
                        f"it was saved with {brief(was)}, which is code that a file cannot hold: "
                        f"hand it over again, as in load(path, {brief(handed)[1:-1]}=...)"
                    )
                return self._handed[handed]
            case {"detector": name, "with": arguments}:
                import river.drift.binary  # noqa: F401

                kind, arguments = _find(name, _is_detector), self._each(arguments)
                _check_detector(kind, arguments)
                return kind(**arguments)
            case {"part": name, "with": arguments}:
                kind = _find(name, is_ours, _is_learner)
                if hasattr(kind, "__saved__"):  # Its constructor would read whatever file is named.
                    raise ValueError(f"{name} is not saved as its arguments")
                part = kind(**_ONCE_IMPLIED.get(name, {}) | self._each(arguments))
                if not isinstance(part, Learner):
                    return part
                for step in steps_of(getattr(part, "prepare", None)):
                    expect(not isinstance(step, (Kernel, Similarity)), "prepare")
                state = self.read(value["state"])
                return part.restore(state if "recipe" in state else migrated(part, state))
        raise ValueError(f"unknown value {brief(value)}")

    def _each(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: self.read(value) for name, value in arguments.items()}
