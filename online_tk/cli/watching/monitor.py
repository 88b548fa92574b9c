"""Keeping score of a model that learns, beside its rivals."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Iterator
from typing import Any

import psutil
from river import base

from online_tk.cli.watching import rivals
from online_tk.cli.watching.history import History, Sample
from online_tk.machine.pictures import trees_in

ROLLING = 300
FREEZE_AFTER = 1000
CONTENDERS = {"model": "online_tk", "frozen": "frozen copy", "linear": "linear model"}
_SNAPSHOT_EVERY = 500
_LATELY = 100
_ALARMS_KEPT = 100


class Monitor:
    """Is told of each answer and each label, and keeps the figures that the view and report show.

    The rivals answer when the model does, so a late label judges all three alike. `waiting` is the
    most answers to remember for that. With `snapshots`, `before_drift` is kept for the report.
    """

    def __init__(
        self,
        model: Any,
        *,
        freeze_after: int = FREEZE_AFTER,
        waiting: int = 0,
        snapshots: bool = False,
    ) -> None:
        self.model, self.history = model, History()
        self.is_classifier = isinstance(model, base.Classifier)
        self.examples = self.labelled = 0
        self.confusion: Counter[tuple[Any, Any]] = Counter()  # By truth, then answer.
        self.alarms: deque[int] = deque(maxlen=_ALARMS_KEPT)  # Where the latest were raised.
        self.frozen: Any = None
        self.frozen_at: int | None = None
        self.before_drift: tuple[int, Any] | None = None
        self._freeze_after, self._most_waiting = freeze_after, waiting
        self._linear: Any = rivals.linear_model() if self.is_classifier else None
        self._said: OrderedDict[int, dict[str, Any]] = OrderedDict()
        self._features: tuple[int | None, dict[int, float]] = None, {}
        self._recent = {name: deque[bool](maxlen=ROLLING) for name in CONTENDERS}
        self._right: Counter[str] = Counter()
        self._judged: Counter[str] = Counter()
        # Each snapshot is the number of examples, a copy of the model, and how well it was doing.
        self._snapshots: deque[tuple[int, Any, float]] = deque(maxlen=2)
        self._takes_snapshots = snapshots and self.is_classifier
        self._alarms_at_start = self._alarms_seen = model.drift_alarms
        self._process, self._busy, self._start = psutil.Process(), 0.0, time.perf_counter()
        self._freeze_if_due()
        self.history.add(self.sample())

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        """Count the time as the model's own."""
        start = time.perf_counter()
        yield
        self._busy += time.perf_counter() - start

    def answered(self, n: int, x: Any) -> None:
        """The model has given its answer number `n`. `x` is None if no label can follow."""
        if self.examples and self.history.is_due(self.examples):
            self.history.add(self.sample())
        self.examples += 1
        if self.is_classifier and x is not None:
            said = self._said[n] = {}
            if features := self._features_of(n, x):
                said["linear"] = self._linear.predict_one(features)
            if self.frozen is not None:
                said["frozen"] = self.frozen.predict_one(x)
            if len(self._said) > self._most_waiting + 1:
                self._said.popitem(last=False)

    def learned(self, n: int, x: Any, said: Any, y: Any) -> None:
        """The model has learned that the label is `y`. `said` is what its answer `n` was."""
        self.labelled += 1
        if self.is_classifier:
            self.confusion[y, said] += 1
            for name, answer in (self._said.pop(n, {}) | {"model": said}).items():
                self._recent[name].append(answer == y)
                self._right[name] += answer == y
                self._judged[name] += 1
            if features := self._features_of(n, x):
                self._linear.learn_one(features, y)
            self._freeze_if_due()
        if self.model.drift_alarms != self._alarms_seen:
            self._alarms_seen = self.model.drift_alarms
            self._note_alarm()
        elif self._takes_snapshots and self.labelled % _SNAPSHOT_EVERY == 0:
            self._snapshots.append((self.examples, rivals.frozen_copy(self.model), self._lately()))

    def _features_of(self, n: int, x: Any) -> dict[int, float]:
        if self._features[0] != n:
            self._features = n, rivals.word_features(self.model, x)
        return self._features[1]

    def _freeze_if_due(self) -> None:
        if self.is_classifier and self.frozen is None and self.model._seen >= self._freeze_after:
            self.frozen, self.frozen_at = rivals.frozen_copy(self.model), self.examples

    def _note_alarm(self) -> None:
        self.alarms.append(self.examples)
        # An alarm comes some way after the change, so the later snapshot may be too late. And a
        # detector also alarms when a model gets better, which is no drift.
        if self._snapshots and self._lately() < self._snapshots[0][2]:
            if len(self._snapshots) == 2 or self.before_drift is None:
                self.before_drift = self._snapshots[0][:2]
            self._snapshots.clear()

    def _lately(self) -> float:
        hits = list(self._recent["model"])[-_LATELY:]
        return sum(hits) / len(hits)

    def totals(self) -> Counter[Any]:
        """How often each label has come."""
        totals: Counter[Any] = Counter()
        for (truth, _), n in self.confusion.items():
            totals[truth] += n
        return totals

    def accuracy(self, name: str) -> float | None:
        """A contender's test-then-train accuracy over all that it has answered."""
        return self._right[name] / self._judged[name] if self._judged[name] else None

    def sample(self) -> Sample:
        support = self.model.support
        views = self.model._supports.views
        return Sample(
            examples=self.examples,
            seconds=time.perf_counter() - self._start,
            busy=self._busy,
            accuracy={name: sum(hits) / len(hits) for name, hits in self._recent.items() if hits},
            alarms=self.model.drift_alarms - self._alarms_at_start,
            supports=len(support),
            dag_nodes=support.n_nodes,
            tree_nodes=sum(map(len, trees_in(tuple(views)))),
            model_bytes=support.nbytes,
            process_bytes=self._process.memory_info().rss,
        )

    def samples(self) -> list[Sample]:
        """The history up to this moment."""
        now = self.sample()
        return [*(old for old in self.history.samples if old.examples < now.examples), now]

    def summary(self) -> dict[str, Any]:
        """The run so far, in values that JSON can hold."""
        now = self.sample()
        return {
            "examples": now.examples,
            "accuracy": self.accuracy("model"),
            "frozen_accuracy": self.accuracy("frozen"),
            "linear_accuracy": self.accuracy("linear"),
            "recent_accuracy": now.accuracy,
            "drift_alarms": now.alarms,
            "supports": now.supports,
            "dag_nodes": now.dag_nodes,
            "tree_nodes": now.tree_nodes,
            "model_bytes": now.model_bytes,
            "process_bytes": now.process_bytes,
            "trees_per_second": now.examples / now.busy if now.busy else None,
            "seconds": now.seconds,
        }
