"""Novelty as the distance to the nearest earlier examples."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from river import base

from online_tk.engines.machine.example import UNKNOWN, Example, saved_origins, with_origins
from online_tk.features.content import Content, content_of
from online_tk.features.rarity import Rarity, unpacked
from online_tk.kernels.cosine import is_packed_vector
from online_tk.kernels.indexes.hashed import HashedIndex
from online_tk.learners.base import Learner
from online_tk.learners.neighbors import Neighbor, distance, nearest
from online_tk.learners.preparation import Preparation
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import MANY, expect, within
from online_tk.utils.errors import check_count, check_number
from online_tk.utils.text import printable

# Whatever the budget, the held vectors have at most this many features, which is about 200 MB.
MAX_FEATURES_HELD = 4_000_000
_MAX_NODES = 500  # A larger tree is not kept, only its vector.
_MAX_SCORES = 10_000


class _Held(NamedTuple):
    example: Example  # Its view is the content's fingerprint.
    vector: bytes
    tree: Tree | None
    number: int  # How many examples came before it.


class _Arrival(NamedTuple):
    example: Example
    vector: bytes
    scores: Floats


class NoveltyDetector(Learner, base.AnomalyDetector):
    """The recommended detector of examples unlike those that it has learned.

    The score is 1 minus the mean cosine between an example and its nearest neighbours among the
    latest ones, over words, spellings and small fragments that are weighted by their rarity. It is
    near 0 for a familiar example, and 1 for one that has nothing in common with any.

    `x` is a tree, bracketed text, raw text, or a dict with `text`, `tree` or both.

    Parameters
    ----------
    false_alarms
        The share of usual examples that `flag_one` may flag. Each example is scored before it is
        learned, and the `threshold` is that quantile of the later half of those scores. So the rate
        holds if new examples come from the same source, in no particular order.
    n_neighbors
        How many neighbours the mean is over.
    budget
        How many of the latest examples are held. What has not come since is new again.
    prepare, keep_text
        As for `OnlineSVM`.

    References
    ----------
    Angiulli and Pizzuti (2002). Fast outlier detection in high dimensional spaces.

    Laxhammar and Falkman (2014). Online learning and sequential anomaly detection in trajectories.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.NoveltyDetector()
    >>> for user in range(100):
    ...     model.learn_one(tk.Tree.from_json({"event": "login", "user": user % 7}))
    >>> model.flag_one(tk.Tree.from_json({"event": "export", "rows": 90000}))
    True
    """

    def __init__(
        self,
        *,
        false_alarms: float = 0.05,
        n_neighbors: int = 3,
        budget: int | None = 5000,
        prepare: Any = None,
        keep_text: bool = True,
    ) -> None:
        self.false_alarms = check_number("false_alarms", false_alarms, at_least=0.001, at_most=0.5)
        self.n_neighbors = check_count("n_neighbors", n_neighbors)
        self.budget = None if budget is None else check_count("budget", budget)
        self.prepare = prepare
        self.keep_text = keep_text
        super().__init__(Preparation(prepare, content_of, keep_text))
        self._rarity = Rarity()
        self._recent: deque[float] = deque(maxlen=_MAX_SCORES)
        self._seen = 0
        self._clear()

    def _clear(self) -> None:
        self._index = HashedIndex()
        self._by_slot: list[_Held] = []
        self._slots: dict[int, int] = {}  # By each example's number, oldest first.
        self._n_features = 0

    def learn_one(self, x: Any) -> None:
        """Learn that an example is usual."""
        self._step(self._preparation.example(x), None, 1.0)

    def score_one(self, x: Any) -> float:
        """How unlike the learned examples this one is, from 0 to 1."""
        return self._answer(x, np.ndarray.item)

    def score_many(self, xs: Any, *, threads: int | None = None) -> Any:
        """`score_one` for each example: a list for a list, a Series for a DataFrame."""
        return self._answer_many(xs, threads, np.ndarray.item, "Series")

    def flag_one(self, x: Any) -> bool:
        """Whether the example's score is above the `threshold`."""
        return self._answer(x, lambda scores: scores.item() > self.threshold)

    def debug_one(self, x: Any, label: Any = None, *, n: int = 5) -> str:
        """The score, the threshold and the `n` nearest examples, as text."""
        lines = [f"score {self.score_one(x):.3f}, threshold {self.threshold:.3f}"]
        for found in self.neighbors_one(x, n):
            known_by = next((k for k in (found.id, found.text, found.tree) if k is not None), "")
            lines.append(f"{found.similarity:.3f}  {printable(known_by)[:200]}")
        return "\n".join(lines)

    @property
    def threshold(self) -> float:
        """The score that usual examples pass at the rate `false_alarms`.

        It is infinite until about 2 / `false_alarms` examples have been learned.
        """
        with self._lock:
            scores = np.array(self._recent)
        # A new score is as likely to fall in each of the gaps among these.
        above = math.floor(self.false_alarms * (len(scores) + 1))
        return float(np.partition(scores, -above)[-above]) if above else math.inf

    def _similarities(self, content: Any) -> tuple[bytes, Floats]:
        vector = content.vector(self._rarity).packed()
        return vector, self._index.compare(vector)[1]

    def _scores(self, view: Any) -> Floats:
        return self._meet(Example(view)).scores

    def _meet(self, example: Example) -> _Arrival:
        vector, similarities = self._similarities(example.view)
        return _Arrival(example, vector, np.array([distance(similarities, self.n_neighbors)]))

    def _update(self, arrival: _Arrival, truth: Any, weight: float) -> None:
        if not arrival.vector:
            return
        content: Any = arrival.example.view
        tree = content.tree if content.tree and len(content.tree) <= _MAX_NODES else None
        self._rarity.add(unpacked(arrival.vector))
        self._hold(_Held(_fingerprinted(arrival.example), arrival.vector, tree, self._seen))
        self._seen += 1
        self._recent.append(arrival.scores.item())
        # Early scores are high, since there was little to compare with.
        if len(self._recent) > min((self._seen + 1) // 2, max(1000, 10 / self.false_alarms)):
            self._recent.popleft()

    def _hold(self, held: _Held) -> None:
        self._index.append(self._index.probe(held.vector))
        self._slots[held.number] = len(self._by_slot)
        self._by_slot.append(held)
        self._n_features += len(held.vector) // 8
        while len(self._slots) > (self.budget or MANY) or self._n_features > MAX_FEATURES_HELD:
            self._drop(next(iter(self._slots)))

    def _drop(self, number: int) -> None:
        slot = self._slots.pop(number)
        self._n_features -= len(self._by_slot[slot].vector) // 8
        self._index.remove(slot)
        last = self._by_slot.pop()
        if last.number != number:
            self._by_slot[slot] = last
            self._slots[last.number] = slot

    def _forget(self, example: Example) -> bool:
        wanted = _fingerprinted(example)
        found = [held for held in self._by_slot if wanted.is_same(held.example)]
        for held in found:
            self._rarity.remove(unpacked(held.vector))
            self._drop(held.number)
        return bool(found)

    def _neighbors(self, example: Example, n: int) -> list[Neighbor]:
        slots = list(self._slots.values())
        similarities = self._similarities(example.view)[1][slots]
        found = [(similarities.item(i), self._by_slot[slots[i]]) for i in nearest(similarities, n)]
        return [Neighbor(min(s, 1.0), None, *held.example.origin, held.tree) for s, held in found]

    def _held(self) -> Iterable[Example]:
        return (Example(held.tree, held.example.origin) for held in self._by_slot)

    def _examples_seen(self) -> int:
        return self._seen

    def _journal_limit(self) -> int:
        """The journal holds whole examples, so it is shorter where they are large."""
        mean_features = self._n_features / max(len(self._by_slot), 1)
        return max(min(int(200_000 / (mean_features + 1)), self._seen), 10)

    def _state(self) -> dict[str, Any]:
        held = [self._by_slot[slot] for slot in self._slots.values()]
        return {
            "fingerprints": [one.example.view for one in held],
            "origins": saved_origins(one.example for one in held),
            "vectors": [one.vector for one in held],
            "trees": [one.tree for one in held],
            "rarity": self._rarity.state(),
            "scores": np.array(self._recent),
            "seen": self._seen,
        }

    def _check(self, state: dict[str, Any]) -> None:
        examples = with_origins(state["fingerprints"], state["origins"])
        expect(len(examples) == len(state["vectors"]) == len(state["trees"]), "number of examples")
        expect(all(type(example.view) is bytes for example in examples), "fingerprint")
        expect(all(map(is_packed_vector, state["vectors"])), "vector")
        expect(all(isinstance(tree, Tree | None) for tree in state["trees"]), "tree")
        expect(type(state["seen"]) is int and len(examples) <= state["seen"] <= MANY, "count")
        expect(np.ndim(state["scores"]) == 1, "score")
        within(state["scores"], 0.0, 2.01, "score")
        Rarity().restore(state["rarity"])

    def _restore(self, state: dict[str, Any]) -> None:
        self._rarity.restore(state["rarity"])
        self._recent = deque(np.asarray(state["scores"]).tolist(), maxlen=_MAX_SCORES)
        self._seen = state["seen"]
        self._clear()
        examples = with_origins(state["fingerprints"], state["origins"])
        for number, parts in enumerate(
            zip(examples, state["vectors"], state["trees"], strict=True)
        ):
            self._hold(_Held(*parts, number))


def _fingerprinted(example: Example) -> Example:
    content = example.view
    return example._replace(view=content.fingerprint() if isinstance(content, Content) else UNKNOWN)
