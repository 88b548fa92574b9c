"""Keeping score of a model that learns: its totals, and its history beside its rivals."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import psutil
from river import base

from online_tk.kernels.views import trees_in
from online_tk.streaming.answers import Answer, Observer
from online_tk.streaming.monitoring import rivals
from online_tk.streaming.tasks import Task
from online_tk.utils.arrays import Ints
from online_tk.utils.errors import InputError

ROLLING = 300
FREEZE_AFTER = 1000
CONTENDERS = {"model": "online_tk", "frozen": "frozen copy", "linear": "linear model"}
_SNAPSHOT_EVERY = 500
_LATELY = 100
_ALARMS_KEPT = 100
_SPARING_FROZEN = 20  # The frozen copy of a sparing monitor answers one example in so many.
_SPARING_STRIDE = 100
MAX_SAMPLES = 400
FIRST_STRIDE = 25


class Sample(NamedTuple):
    """How things stood after so many examples."""

    examples: int
    seconds: float
    busy: float  # The seconds that the model itself took.
    accuracy: dict[str, float]  # Rolling, for each contender that has been scored.
    alarms: int
    supports: int
    dag_nodes: int
    tree_nodes: int  # What the supports would take if they shared nothing.
    model_bytes: int
    process_bytes: int


def speeds(earlier: Sample, later: Sample) -> tuple[float, float]:
    """Trees a second between two samples: in all, and in the model's own time."""
    examples = later.examples - earlier.examples
    return (
        examples / max(later.seconds - earlier.seconds, 1e-9),
        examples / max(later.busy - earlier.busy, 1e-9),
    )


class History:
    """Evenly spaced samples. When there are too many, every other one goes."""

    def __init__(self, stride: int = FIRST_STRIDE) -> None:
        self.samples: list[Sample] = []
        self.stride = stride

    def is_due(self, examples: int) -> bool:
        return examples % self.stride == 0

    def add(self, sample: Sample) -> None:
        self.samples.append(sample)
        if len(self.samples) > MAX_SAMPLES:
            self.samples = self.samples[::2]
            self.stride *= 2


class Snapshot(NamedTuple):
    examples: int
    model: Any
    accuracy: float  # Over the labels just before it.


class Monitor(Observer):
    """Is told of each answer and each label, and keeps the figures that the view and report show.

    The rivals answer when the model does, so a late label judges all three alike. `waiting` is the
    most answers to remember for that. With `snapshots`, `before_drift` is kept for the report.
    A `sparing` one keeps its own cost low, by asking the frozen copy and taking samples less often.
    """

    def __init__(
        self,
        model: Any,
        *,
        freeze_after: int = FREEZE_AFTER,
        waiting: int = 0,
        snapshots: bool = False,
        sparing: bool = False,
    ) -> None:
        self.model = model
        self.history = History(_SPARING_STRIDE) if sparing else History()
        self.is_classifier = isinstance(model, base.Classifier)
        self.examples = 0
        self.labelled = 0
        self.confusion: Counter[tuple[Any, Any]] = Counter()  # By truth, then answer.
        self.alarms: deque[int] = deque(maxlen=_ALARMS_KEPT)  # Where the latest were raised.
        self.frozen: Any = None
        self.frozen_at: int | None = None
        self.before_drift: Snapshot | None = None
        self._freeze_after = freeze_after
        self._frozen_every = _SPARING_FROZEN if sparing else 1
        self._most_waiting = waiting
        self._linear = rivals.LinearRival()
        self._waiting: OrderedDict[int, dict[str, Any]] = OrderedDict()  # The rivals' answers.
        self._latest: int | None = None  # The number of the last answer, unless it waits.
        self._features: tuple[int | None, Ints] = None, np.zeros(0, np.int64)
        self._recent = {name: deque[bool](maxlen=ROLLING) for name in CONTENDERS}
        self._right: Counter[str] = Counter()
        self._judged: Counter[str] = Counter()
        self._snapshots: deque[Snapshot] = deque(maxlen=2)
        self._takes_snapshots = snapshots and self.is_classifier
        self._alarms_at_start = self._alarms_seen = model.drift_alarms
        self._process = psutil.Process()
        self._busy = 0.0
        self._start = time.perf_counter()
        self._freeze_if_due()
        self.history.add(self.sample())

    def on_answer(self, answer: Answer, waits: bool, seconds: float) -> None:
        if self.examples and self.history.is_due(self.examples):
            self.history.add(self.sample())
        self.examples += 1
        self._busy += seconds
        self._latest = None if waits else answer.n
        if self.is_classifier and waits:
            self._waiting[answer.n] = self._ask_rivals(answer)
            if len(self._waiting) > self._most_waiting + 1:
                self._waiting.popitem(last=False)

    def on_label(self, answer: Answer, y: Any, seconds: float) -> None:
        self.labelled += 1
        self._busy += seconds
        if self.is_classifier:
            self._judge(answer, y)
            if len(features := self._features_of(answer.n, answer.x)):
                self._linear.learn_one(features, y)
            self._freeze_if_due()
        if self.model.drift_alarms != self._alarms_seen:
            self._alarms_seen = self.model.drift_alarms
            self._note_alarm()
        elif self._takes_snapshots and self.labelled % _SNAPSHOT_EVERY == 0:
            copy = self.model.frozen()
            self._snapshots.append(Snapshot(self.examples, copy, self._lately()))

    def on_forget(self, x: dict[str, Any]) -> None:
        snapshots = [*self._snapshots, *filter(None, [self.before_drift])]
        for copy in [self.frozen, *(snapshot.model for snapshot in snapshots)]:
            if copy is not None:
                with contextlib.suppress(InputError):  # It is told of every form of the example.
                    copy.forget(x)

    def _ask_rivals(self, answer: Answer) -> dict[str, Any]:
        labels = {}
        if len(features := self._features_of(answer.n, answer.x)):
            labels["linear"] = self._linear.predict_one(features)
        if self.frozen is not None and answer.n % self._frozen_every == 0:
            labels["frozen"] = self.frozen.predict_one(answer.x)
        return labels

    def _judge(self, answer: Answer, y: Any) -> None:
        self.confusion[y, answer.label] += 1
        if answer.n == self._latest:
            labels = self._ask_rivals(answer)
        else:
            labels = self._waiting.pop(answer.n, {})
        for name, label in (labels | {"model": answer.label}).items():
            self._recent[name].append(label == y)
            self._right[name] += label == y
            self._judged[name] += 1

    def _features_of(self, n: int, x: Any) -> Ints:
        if self._features[0] != n:
            self._features = n, rivals.word_features(self.model, x)
        return self._features[1]

    def _freeze_if_due(self) -> None:
        if (
            self.is_classifier
            and self.frozen is None
            and self.model.engine.steps >= self._freeze_after
        ):
            self.frozen = self.model.frozen()
            self.frozen_at = self.examples

    def _note_alarm(self) -> None:
        self.alarms.append(self.examples)
        # An alarm lags the change, so the older snapshot is the one from before it. A detector
        # also alarms when accuracy rises, so the snapshot is kept only if accuracy has fallen.
        if self._snapshots and self._lately() < self._snapshots[0].accuracy:
            if len(self._snapshots) == 2 or self.before_drift is None:
                self.before_drift = self._snapshots[0]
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
        views = []
        with self.model.lock:
            summary = self.model.summary()
            if self.model.machine:
                views = self.model.machine.supports.views
        return Sample(
            examples=self.examples,
            seconds=time.perf_counter() - self._start,
            busy=self._busy,
            accuracy={name: sum(hits) / len(hits) for name, hits in self._recent.items() if hits},
            alarms=self.model.drift_alarms - self._alarms_at_start,
            supports=len(views),
            dag_nodes=summary.nodes or 0,
            tree_nodes=sum(map(len, trees_in(tuple(views)))),
            model_bytes=summary.nbytes,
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


class Totals(Observer):
    def __init__(self, task: Task, lifetime_counts: Callable[[], dict[str, int]]) -> None:
        self.tally = task.tally()
        self._lifetime_counts = lifetime_counts
        self._at_start = lifetime_counts()

    def on_label(self, answer: Answer, y: Any, seconds: float) -> None:
        self.tally.count(y, answer.label)

    def counts(self) -> dict[str, int]:
        """What has happened since the start, and how many examples are `waiting` now."""
        now = self._lifetime_counts()
        own = {name: n - self._at_start.get(name, 0) for name, n in now.items()}
        return own | {"waiting": now["waiting"]}

    def is_unchanged(self) -> bool:
        return self._lifetime_counts() == self._at_start
