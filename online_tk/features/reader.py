"""From a learner's raw input to what its engine reads, and to what the example is known by."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from online_tk.features.fields import is_tree
from online_tk.features.identity import Identity, digest_of, digest_of_text, id_of, identity_of
from online_tk.features.records import Record
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief
from online_tk.utils.frames import rows_of

_PLAIN = frozenset({str, Tree, float, int, type(None)})
_IMMUTABLE = _PLAIN | {bool}


class Reading(NamedTuple):
    """An example, prepared and checked. Nothing in it depends on what a model has learned."""

    view: Any  # What the engine takes.
    id: str | int | None = None
    text: str | None = None
    record: Record | None = None  # If the example was read as fields, a pair or spans.


class Reader:
    """Applies `prepare` (a transformer, a function, or a list of them in order), then `view`.

    Parsing is the dear part of a step, so the last result is kept for the `learn_one` that follows
    a `predict_one`. It is keyed by the input's value, since dicts get changed and rebuilt.
    """

    reads_content = False  # Whether it takes texts and trees as they come.

    def __init__(self, prepare: Any, view: Callable[[Any], Any]) -> None:
        self.steps = steps_of(prepare)
        self._view = view
        self._last: tuple[Any, Reading] | None = None

    @property
    def has_encoder(self) -> bool:
        return any(isinstance(step, SentenceVectors) for step in self.steps)

    def prepared(self, x: Any) -> Any:
        for step in self.steps:
            x = step.transform_one(x) if hasattr(step, "transform_one") else step(x)
        return x

    def prepared_many(self, xs: list[Any]) -> list[Any]:
        for step in self.steps:
            # Ours take lists. Other transformers' `transform_many` takes only a DataFrame.
            if hasattr(step, "transform_many") and type(step).__module__.startswith("online_tk."):
                xs = step.transform_many(xs)
            else:
                xs = list(map(getattr(step, "transform_one", step), xs))
        return xs

    def example(self, x: Any) -> Reading:
        key = x if type(x) is Tree or type(x) is str else _snapshot(x)
        last = self._last
        if key is not None and last is not None and (last[0] is key or last[0] == key):
            return last[1]
        reading = Reading(self._view(self.prepared(x) if self.steps else x), id_of(x), _text_of(x))
        (reading,) = self._complete([reading])
        self._last = key, reading
        return reading

    def examples(self, xs: Any, are_prepared: bool = False) -> list[Reading]:
        """Those of a list, or of a DataFrame's rows."""
        readings = []
        xs = listed(xs)
        ready = xs if are_prepared else self.prepared_many(xs)
        for number, (x, prepared) in enumerate(zip(xs, ready, strict=True)):
            try:
                readings.append(Reading(self._view(prepared), id_of(x), _text_of(x)))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        return self._complete(readings)

    def _complete(self, readings: list[Reading]) -> list[Reading]:
        """Add to the views whatever is best made for many at once."""
        return readings

    def size(self, reading: Reading) -> int:
        """About how many bytes a reading takes, where that may be many."""
        return 0

    def clear(self) -> None:
        self._last = None

    def identify(self, x: Any) -> Identity:
        """What tells an example from others, found without reading it."""
        return identity_of(x)

    def identity(self, reading: Reading) -> Identity:
        return Identity(reading.id, digest_of_words(reading.text), digest_of(reading.view))

    def identities(self, reading: Reading) -> list[Identity]:
        """All under which a model may hold this example."""
        return [self.identity(reading)]

    def named(self, x: Any) -> tuple[list[Identity], Reading | None]:
        """The identities that `x` names, and its reading if it is an example.

        An id or a text alone can always be looked for, also where the model needs more.
        """
        if isinstance(x, Identity):
            return [x], None
        text = _text_of(x)
        is_bare = x.keys() <= {"id", "text"} if isinstance(x, Mapping) else text is not None
        bare = Identity(id_of(x), digest_of_words(text))
        if not is_bare or bare == Identity():
            reading = self.example(x)
            return self.identities(reading), reading
        if text is None:
            return [bare], None
        try:
            reading = self.example(x)
        except InputError:
            return [bare], None
        return [bare, *self.identities(reading)], reading


def _text_of(x: Any) -> str | None:
    if isinstance(x, str):
        return None if "(" in x and is_tree(x) and x.rstrip().endswith(")") else str(x)
    text = x.get("text") if type(x) is not Tree and isinstance(x, (dict, Mapping)) else None
    return str(text) if isinstance(text, str) else None


def digest_of_words(text: str | None) -> bytes | None:
    """None for a text that is missing or blank."""
    return None if not text or text.isspace() else digest_of_text(text)


def listed(xs: Any) -> list[Any]:
    if type(xs) is not list and (rows := rows_of(xs)) is not None:
        return rows
    if isinstance(xs, (str, dict)) or not isinstance(xs, Iterable):
        raise InputError(f"expected a list of examples or a DataFrame, found {brief(xs)}")
    return list(xs)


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


def _snapshot(x: Any, depth: int = 4) -> Any:
    """A copy of x that later changes cannot reach, or None if there is no cheap one."""
    if type(x) is dict and _PLAIN.issuperset(map(type, x.values())):
        return x.copy()
    if type(x) in _IMMUTABLE:
        return x
    if type(x) not in (dict, list, tuple) or not depth:
        return None
    copy = dict(x) if type(x) is dict else dict(enumerate(x))
    for name, value in copy.items():
        if type(value) is bool:  # It equals a number, but is read as a category.
            copy[name] = (bool, value)
        elif type(value) not in _IMMUTABLE:
            copy[name] = _snapshot(value, depth - 1)
            if copy[name] is None:
                return None
    return copy if type(x) is dict else list(copy.values())
