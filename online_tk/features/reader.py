"""From a learner's raw input to what its engine reads, and to what the example is known by."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.content import Content, concealed, content_of, flat_tree
from online_tk.features.fields import is_tree
from online_tk.features.identity import Identity, digest_of, digest_of_text, id_of
from online_tk.features.rarity import SHARES, Singles
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError, brief, check_count
from online_tk.utils.unicode import plain

_IMMUTABLE = (str, Tree, float, int, bool, type(None))
# Sentence vectors are remembered for as many texts as a feed keeps waiting for their labels.
_REMEMBERED = 10_000
_BATCH = 32


class Reading(NamedTuple):
    """An example, prepared and checked. Nothing in it depends on what a model has learned."""

    view: Any  # What the engine takes.
    id: str | int | None = None
    text: str | None = None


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
        key = x if type(x) is Tree else _snapshot(x)
        last = self._last
        if key is not None and last is not None and (last[0] is key or last[0] == key):
            return last[1]
        reading = Reading(self._view(self.prepared(x) if self.steps else x), id_of(x), _text_of(x))
        self._complete([reading])
        self._last = key, reading
        return reading

    def examples(self, xs: Any) -> list[Reading]:
        """Those of a list, or of a DataFrame's rows."""
        readings = []
        xs = listed(xs)
        for number, (x, prepared) in enumerate(zip(xs, self.prepared_many(xs), strict=True)):
            try:
                readings.append(Reading(self._view(prepared), id_of(x), _text_of(x)))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        self._complete(readings)
        return readings

    def _complete(self, readings: list[Reading]) -> None:
        """Add to the views whatever is best made for many at once."""
        return

    def size(self, reading: Reading) -> int:
        """How many occurrences of features a reading holds."""
        return 0

    def clear(self) -> None:
        self._last = None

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


def content_recipe() -> dict[str, Any]:
    """Today's way to read a `Content` and to weigh its features."""
    return {"fold": True, "shares": SHARES, "max_nodes": 500, "flat_words": 0, "conceals": False}


class ContentReader(Reader):
    """Reads a `Content`, by a recipe.

    Its extras are a "tree" of at most `max_nodes`, or for a text with no parse the flat tree of its
    first `flat_words`; and with an encoder, the "sentence" vector. Each of those is computed once.
    """

    reads_content = True

    def __init__(self, prepare: Any, recipe: Mapping[str, Any], encoder: Any = None) -> None:
        super().__init__(prepare, self._content)
        self._fold = bool(recipe["fold"])
        self._max_nodes = check_count("max_nodes", recipe["max_nodes"])
        self._flat_words = check_count("flat_words", recipe["flat_words"], at_least=0)
        self._conceals = bool(recipe["conceals"])
        self._encoder = None
        if encoder is not None:
            self._encoder = SentenceVectors(encoder, on="text", batch_size=_BATCH)
        self._vectors: OrderedDict[bytes, Singles] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def has_encoder(self) -> bool:
        return self._encoder is not None or super().has_encoder

    def _content(self, x: Any) -> Content:
        content = content_of(x, self._fold)
        tree = content.tree
        if tree is None and self._flat_words:
            tree = flat_tree(content, self._flat_words)
        if tree is not None and self._conceals:
            tree = concealed(tree)
        content.extras["tree"] = None if tree is None or len(tree) > self._max_nodes else tree
        return content

    def _complete(self, readings: list[Reading]) -> None:
        if self._encoder is None:
            return
        contents: list[Content] = [reading.view for reading in readings]
        texts = [plain(own.words) if self._fold else own.words for own in contents]
        keys = [
            digest_of_text(t) if len(own.spans) else b""
            for own, t in zip(contents, texts, strict=True)
        ]
        with self._lock:
            found = {key: self._vectors[key] for key in keys if key in self._vectors}
        missing = {
            key: text for key, text in zip(keys, texts, strict=True) if key and key not in found
        }
        # A transformer remembers texts, so none is kept for longer than this.
        encoded = self._encoder.clone().transform_many(missing.values()) if missing else []
        for key, x in zip(missing, encoded, strict=True):
            found[key] = x["vector"].astype(np.float32)
        with self._lock:
            self._vectors.update(found)
            while len(self._vectors) > _REMEMBERED:
                self._vectors.popitem(last=False)
        for content, key in zip(contents, keys, strict=True):
            content.extras["sentence"] = found.get(key)

    def size(self, reading: Reading) -> int:
        content: Content = reading.view
        return len(content.found if content.numbers is None else content.numbers.keys)

    def identity(self, reading: Reading) -> Identity:
        content: Content = reading.view
        rest = content.tree if content.numbers is None else content.numbers.packed()
        text = digest_of_words(reading.text or content.text)
        return Identity(reading.id, text, None if rest is None else digest_of(rest))

    def identities(self, reading: Reading) -> list[Identity]:
        return [self.identity(reading), Identity(rest=reading.view.fingerprint())]


def _text_of(x: Any) -> str | None:
    if isinstance(x, str):
        return None if is_tree(x) and x.rstrip().endswith(")") else str(x)
    text = x.get("text") if type(x) is not Tree and isinstance(x, (dict, Mapping)) else None
    return str(text) if isinstance(text, str) else None


def digest_of_words(text: str | None) -> bytes | None:
    """None for a text that is missing or blank."""
    return None if not text or text.isspace() else digest_of_text(text)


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
