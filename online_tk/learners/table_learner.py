"""What the learners that own a table share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from river import base

from online_tk.engines.machine.drift import Detector, DriftMonitor
from online_tk.engines.machine.example import UNKNOWN, Example
from online_tk.engines.machine.targets import Coding, Outcome
from online_tk.engines.table.merging import merge_tables
from online_tk.engines.table.table import Table
from online_tk.engines.table.window import Entry
from online_tk.features.content import Content, content_of
from online_tk.features.naming import NAMED_KINDS, fragments_of
from online_tk.features.occurrences import HASH_BITS
from online_tk.features.rarity import Vector
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.hashed import explain_table
from online_tk.fragments.parts import check_size
from online_tk.kernels.cosine import HashedCosine
from online_tk.learners.base import Learner
from online_tk.learners.neighbors import Neighbor, nearest
from online_tk.learners.preparation import Preparation
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import check_flag

# The window does not keep a larger tree.
_MAX_NODES = 500
# The journal's examples may have this many occurrences of features, which is 4 MB.
_MAX_JOURNALLED = 300_000


class Weighed(NamedTuple):
    """An example with its features as they are weighted now, and its scores."""

    example: Example
    vector: Vector
    scores: Floats


class TableLearner(Learner):
    """A learner whose scores are those of a `Table`. Its view of an example is a `Content`."""

    _COUNTING = False

    def __init__(
        self,
        coding: Coding,
        *,
        C: float,
        steps: int,
        half_life: float | None,
        drift_detector: Detector | None,
        prepare: Any,
        seed: int | None,
        keep_text: bool,
        **others: Any,
    ) -> None:
        self.C = C
        self.steps = steps
        self.half_life = half_life
        self.drift_detector = drift_detector
        self.prepare = prepare
        self.seed = seed
        self.keep_text = keep_text
        super().__init__(Preparation(prepare, content_of, keep_text), **others)
        self._table = Table(C, steps, half_life, seed, counting=self._COUNTING)
        self._coding = coding
        self._drift = None if drift_detector is None else DriftMonitor(drift_detector, coding)
        self._last: tuple[Content, Vector, Floats] | None = None
        self._journalled = 0

    @property
    def drift_alarms(self) -> int:
        """How many alarms the `drift_detector` has raised. Without one, 0."""
        return 0 if self._drift is None else self._drift.alarms

    def top_fragments(
        self, label: Any = None, n: int = 10, *, against: bool = False
    ) -> list[tuple[Tree, float]]:
        """The `n` words and fragments with the greatest weight for a label, with those weights.

        The table holds only hashes, so these are found in the recent examples whose text or tree
        is kept. A word is a leaf, and a pair of words lies under `TEXT`. With `against`, it gives
        those with the lowest weight.
        """
        sign = -1.0 if check_flag("against", against) else 1.0
        n = check_size("n", n)
        with self._lock:
            output = self._output_of(label)
            window = self._table.window
            known = {
                slot: {"text": entry.origin.text, "tree": entry.tree}
                for slot, entry in window.held()
                if entry.origin.text is not None or entry.tree is not None
            }
            held = [window.vector(slot).keys for slot in known]
            slots = np.repeat(list(known), list(map(len, held)))
            keys, first = np.unique(np.concatenate([*held, np.zeros(0, np.int32)]), True)
            weights = sign * self._table.weights_of(keys, output)
        weights[~np.isin(keys >> HASH_BITS, NAMED_KINDS)] = 0.0
        # A fragment may be several features, as a word is also a leaf; so more are looked at.
        heaviest = [i for i in np.argsort(-weights)[: 20 * n].tolist() if weights[i] > 0.0]
        wanted: dict[int, dict[int, float]] = defaultdict(dict)
        for i in heaviest:
            wanted[slots[first[i]]][keys.item(i)] = weights.item(i)
        found: dict[Tree, float] = defaultdict(float)
        for slot, own in wanted.items():
            for key, fragment in dict(fragments_of(content_of(known[slot]), set(own))).items():
                found[fragment] += own[key]
        ranked = sorted(found.items(), key=lambda pair: -pair[1])[:n]
        return [(fragment, sign * weight) for fragment, weight in ranked]

    def _weighed(self, content: Content) -> tuple[Vector, Floats]:
        """An example's vector and scores, which a prediction leaves for the step after it."""
        last = self._last
        if last is None or last[0] is not content:
            vector = content.vector(self._table.rarity)
            last = self._last = content, vector, self._table.scores(vector)
        return last[1:]

    def _scores(self, view: Any) -> Floats:
        return self._weighed(view)[1]

    def _explain(self, why: Explainer, query: Query) -> None:
        content: Any = query.view
        vector, scores = self._weighed(content)
        added = self._table.contributions(vector)
        explain_table(why, query, content, vector.keys, added, scores, self._labels())

    def _meet(self, example: Example) -> Weighed:
        content: Any = example.view
        return Weighed(example, self._weighed(content)[0], self._scores(content))

    def _step(self, example: Any, y: Any, w: float, again: bool = False) -> None:
        with self._lock:
            super()._step(example, y, w, again)
            if self._journal_is_heavy(example.view):
                self._journal = None

    def _journal_is_heavy(self, content: Content) -> bool:
        """Count an example that a journal now holds, and say whether to start a new one."""
        size = len(content.found if content.numbers is None else content.numbers.keys)
        self._journalled += size
        if self._journalled < _MAX_JOURNALLED:
            return False
        self._journalled = 0
        return True

    def _examples_seen(self) -> int:
        return self._table.seen

    def _journal_limit(self) -> int:
        return 5000

    def _update(self, arrival: Weighed, truth: Any, weight: float) -> None:
        if self._teach(arrival, truth, weight, again=False) and self._drift is not None:
            predicted, loss = self._coding.judge(arrival.scores, truth, self._table.seen)
            if self._drift.record(Outcome(Example(b""), predicted, truth, loss, weight)):
                self._adapt(self._drift)

    def _teach(self, arrival: Weighed, truth: Any, weight: float, *, again: bool) -> bool:
        """Say whether there was anything to learn from."""
        self._last = None
        self._table.grow(len(self._labels()))
        if not (len(arrival.vector.keys) and self._table.n_outputs):
            return False
        content: Any = arrival.example.view
        tree = content.tree if content.tree and len(content.tree) <= _MAX_NODES else None
        entry = Entry(content.fingerprint(), arrival.example.origin, tree)
        self._table.learn(arrival.vector, entry, self._coding.classes(truth), weight, again=again)
        return True

    def _adapt(self, drift: DriftMonitor) -> None:
        raise NotImplementedError

    def _forget(self, example: Example) -> bool:
        self._last = None
        content: Any = example.view
        wanted = Example(content if content is UNKNOWN else content.fingerprint(), example.origin)
        slots = [
            slot
            for slot, entry in self._table.window.held()
            if wanted.is_same(Example(entry.fingerprint, entry.origin))
        ]
        for slot in slots:
            self._table.remove(slot)
        return bool(slots)

    def _held(self) -> list[Example]:
        return [Example(entry.tree, entry.origin) for _, entry in self._table.window.held()][::-1]

    def _neighbors(self, example: Example, n: int) -> list[Neighbor]:
        content: Any = example.view
        window = self._table.window
        cosines = np.minimum(window.similarities(self._weighed(content)[0]), 1.0)
        entries = ((slot, window.entries[slot]) for slot in nearest(cosines, n))
        return [
            Neighbor(cosines.item(slot), self._label_at(slot), *entry.origin, entry.tree)
            for slot, entry in entries
            if entry is not None
        ]

    def _labels_at(self, slot: int) -> list[Any]:
        """The labels of an example in the window."""
        targets = self._table.window.targets[slot].tolist()
        return [label for label, target in zip(self._labels(), targets, strict=False) if target > 0]

    def _label_at(self, slot: int) -> Any:
        return self._labels_at(slot)

    def _renumber(self, outputs: list[int]) -> None:
        self._last = None
        self._table.renumber(outputs, one_class=isinstance(self, base.Classifier))
        if self._drift is not None:
            self._drift.clear()

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        labels = self._labels()
        outputs = [list(map(labels.index, model._labels())) for model in models]
        tables = [model._table for model in models]
        merge_tables(self._table, tables, factors, outputs, start._table if start else None)

    def _reconfigure(self, twin: Self, name: str) -> None:
        state = self._state()
        if name == "drift_detector":
            state["drift"] = None
        twin._restore(state)
        self._adopt(twin)

    def _state(self) -> dict[str, Any]:
        drift = None if self._drift is None else self._drift.state()
        return super()._state() | {"table": self._table.state(), "drift": drift}

    def _check(self, state: dict[str, Any]) -> None:
        super()._check(state)
        n_outputs = len(state["classes"]["labels"])
        trial = Table(1.0, 0, None, None, counting=self._COUNTING)
        trial.restore(state["table"], n_outputs)
        if self._drift is not None and state["drift"] is not None:
            self._drift.check(state["drift"], HashedCosine(), n_outputs)

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._last = None
        self._table.restore(state["table"], len(state["classes"]["labels"]))
        if self._drift is not None and state["drift"] is not None:
            self._drift.restore(state["drift"])
