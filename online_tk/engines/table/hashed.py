"""The engines that hand an example's hashed features to others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.base import GONE, Adapter, Engine, Lesson, Met, Part
from online_tk.engines.coding import Coding
from online_tk.engines.machine.machine import Machine
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import SIZE, Features, Window
from online_tk.features.content import Content, concealed, is_flat
from online_tk.features.naming import NAMED_KINDS, fragments_of
from online_tk.features.occurrences import HASH_BITS
from online_tk.features.rarity import Rarity
from online_tk.fragments.explainer import Explainer, Query
from online_tk.kernels.indexes.base import View
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats

_NO_SCORES = np.zeros(0)


class Weighed(NamedTuple):
    features: Features
    inner: Met
    scores: Floats


class Hashed(Adapter):
    """Weighs the features of a `Content` by their rarity, and keeps the latest in a window.

    Where an example must have one class, an empty one gets no scores. A model that `conceals` keeps
    only the hashes of the words in its flat trees.
    """

    def __init__(
        self, inner: Engine, window: Window, coding: Coding, rarity: Rarity, conceals: bool = False
    ) -> None:
        super().__init__(inner)
        self.window = window
        self.rarity = rarity
        self._coding = coding
        self._conceals = conceals
        self._last: Features | None = None
        self._machines = [engine for engine in inner.engines() if isinstance(engine, Machine)]

    def seen_as(self, view: Content | Features) -> Features:
        if isinstance(view, Features):
            return view
        last = self._last
        if last is None or last.content is not view:
            last = self._last = Features(view.vector(self.rarity), view.extras, view)
        return last

    def _abstains(self, features: Features) -> bool:
        return not len(features.vector.keys) and self._coding.competes

    def score(self, view: Content) -> Floats:
        features = self.seen_as(view)
        return _NO_SCORES if self._abstains(features) else self.inner.score(features)

    def score_many(self, views: list[Content], threads: int | None) -> Iterable[Floats]:
        features = list(map(self.seen_as, views))
        pairs = zip(features, self.inner.score_many(features, threads), strict=True)
        return [_NO_SCORES if self._abstains(own) else scores for own, scores in pairs]

    def meet(self, view: Content | Features) -> Weighed:
        features = self.seen_as(view)
        met = self.inner.meet(features)
        return Weighed(features, met, _NO_SCORES if self._abstains(features) else met.scores)

    def learn(self, met: Weighed, lesson: Lesson) -> None:
        self._last = None
        features = met.features
        if not (len(features.vector.keys) and self._coding.labels):
            lesson = lesson._replace(weight=0.0)
        elif lesson.is_new:
            self.window.append(lesson.number, features, bool(lesson.weight))
            if lesson.weight:
                self.rarity.add(features.vector)
        self.inner.learn(met.inner, lesson)

    def explain(self, why: Explainer, query: Query) -> None:
        super().explain(why, query._replace(content=query.view))

    def top_fragments(
        self, output: int, n: int, sign: float, content_of: Callable[[int], Content | None]
    ) -> list[tuple[Tree, float]]:
        """The table holds only hashes, so its heaviest are looked for in the window's examples."""
        window = self.window
        known = {number: own for number in window.slot_of if (own := content_of(number))}
        held = [window.vector(window.slot_of[number]).keys for number in known]
        numbers = np.repeat(list(known), list(map(len, held)))
        keys, first = np.unique(np.concatenate([*held, np.zeros(0, np.int32)]), True)
        weights = sign * self.table.weights_of(keys, output)
        weights[~np.isin(keys >> HASH_BITS, NAMED_KINDS)] = 0.0
        # A fragment may be several features, as a word is also a leaf; so more are looked at.
        heaviest = [i for i in np.argsort(-weights)[: 20 * n].tolist() if weights[i] > 0.0]
        wanted: dict[int, dict[int, float]] = defaultdict(dict)
        for i in heaviest:
            wanted[numbers[first[i]]][keys.item(i)] = weights.item(i)
        found: dict[Tree, float] = defaultdict(float)
        for number, weight_of in wanted.items():
            for key, fragment in dict(fragments_of(known[number], set(weight_of))).items():
                found[fragment] += weight_of[key]
        ranked = sorted(found.items(), key=lambda pair: -pair[1])[:n]
        return [(fragment, sign * weight) for fragment, weight in ranked]

    @property
    def table(self) -> Table:
        return next(engine for engine in self.engines() if isinstance(engine, Table))

    # The examples that are held.

    def holds(self, number: int) -> bool:
        return number in self.window.slot_of or any(own.holds(number) for own in self._machines)

    def reaches(self, number: int) -> bool:
        return number in self.window.slot_of

    def recall(self, number: int) -> Any:
        slot = self.window.slot_of.get(number)
        return GONE if slot is None else self.window.features(slot)

    def tree_of(self, number: int) -> Tree | None:
        slot = self.window.slot_of.get(number)
        tree = self.inner.tree_of(number) if slot is None else self.window.extras[slot].get("tree")
        return None if is_flat(tree) else tree

    def recent(self) -> set[int]:
        return set(self.window.slot_of)

    def remove(self, number: int) -> None:
        self._last = None
        self.inner.remove(number)
        if (slot := self.window.slot_of.get(number)) is not None:
            if self.window.counted[slot]:
                self.rarity.remove(self.window.vector(slot))
            self.window.remove(slot)

    def merge(self, parts: list[Part]) -> None:
        """The window gets the latest examples of each, but none that they all share."""
        own = [part for part in parts if part.times > 0]
        having = sum(part.times * part.engine.rarity.counts.astype(np.int64) for part in parts)
        # One of them may have halved its counts since they parted.
        self.rarity.replace(np.max([having, *(part.engine.rarity.counts for part in own)], axis=0))
        for part in own:
            window = part.engine.window
            numbers = [number for number in window.slot_of if number >= part.shared]
            for number in numbers[max(len(numbers) - SIZE // len(own), 0) :]:
                slot = window.slot_of[number]
                self.window.append(part.number(number), window.features(slot), window.counted[slot])
        super().merge(parts)

    # Size and state.

    @property
    def nbytes(self) -> int:
        return self.inner.nbytes + self.window.nbytes + self.rarity.counts.nbytes

    def state(self) -> dict[str, Any]:
        return super().state() | {"rarity": self.rarity.state(), "window": self.window.state()}

    def restore(self, state: dict[str, Any]) -> None:
        state = without_words(state) if self._conceals else state
        self.rarity.restore(state["rarity"])
        self.window.restore(state["window"])
        super().restore(state)


def without_words(value: Any) -> Any:
    """A state with no words in its flat trees."""
    if isinstance(value, Tree):
        return concealed(value)
    if isinstance(value, dict):
        return {name: without_words(item) for name, item in value.items()}
    return type(value)(map(without_words, value)) if type(value) in (list, tuple) else value


class OnFeatures(Adapter):
    """A kernel machine on an example's extras and, as the field `features`, its heaviest."""

    def __init__(self, machine: Machine, max_features: int) -> None:
        super().__init__(machine)
        self.machine = machine
        self._max_features = max_features
        self._last: tuple[Features, View] | None = None

    def fields_of(self, features: Features) -> dict[str, Any]:
        return {"features": features.vector.heaviest(self._max_features), **features.extras}

    def seen_as(self, view: Features) -> View:
        if self._last is None or self._last[0] is not view:
            self._last = view, self.machine.supports.kernel.view(self.fields_of(view))
        return self._last[1]
