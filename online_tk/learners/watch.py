"""Watching a learner's predictions: when a drift detector alarms, which of them stopped holding.

A prediction makes claims, such as "this is of class 3", each known by a number. The detector says
that something has changed; the record of each claim says whether it was that one, and since when.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from river import base

from online_tk.arrays import Floats
from online_tk.errors import InputError, brief
from online_tk.kernels.indexes.base import View

WINDOW = 300
# A rare class shows its change later than the detector does, so an alarm starts several reviews.
_REVIEWS, _REVIEW_EVERY = 8, 25
# The log likelihood ratio from which a fall in a claim's hit rate is not taken for chance.
_EVIDENCE = 8.0
# How much of a claim's record from before the window each further use of it leaves.
_MEMORY = 0.99


class Lesson(NamedTuple):
    """A recent example, and what the model said of it before learning it."""

    view: View
    said: Any
    truth: Any
    loss: float  # From 0 for right to 1 for wrong.
    weight: float


class Fall(NamedTuple):
    """A claim that has stopped holding."""

    claim: int
    places: list[int]  # In the window, of the lessons that made the claim since its fall.
    hits: Floats  # 1 where it was right, else 0.
    usual: float  # Its hit rate before.


Claims = Callable[[Lesson], dict[int, bool]]


class Watch:
    """A private copy of a detector, the last `WINDOW` examples, and each claim's earlier record."""

    def __init__(self, detector: Any) -> None:
        if not isinstance(detector, (base.DriftDetector, base.BinaryDriftDetector)):
            raise InputError(
                "drift_detector must be a River drift detector, such as river.drift.ADWIN(), "
                f"not {brief(detector)}"
            )
        self.detector: Any = detector.clone()
        self._binary = isinstance(detector, base.BinaryDriftDetector)
        self.lessons: deque[Lesson] = deque()
        self.alarms = 0
        self._earlier: dict[int, tuple[float, float]] = {}  # Hits and uses.
        self._vigil = 0  # For how many more examples reviews go on.

    def record(self, lesson: Lesson, claims: Claims) -> bool:
        """Take in an example, and say whether it is time for a review."""
        self.lessons.append(lesson)
        if len(self.lessons) > WINDOW:
            for claim, hit in claims(self.lessons.popleft()).items():
                hits, uses = self._earlier.get(claim, (0.0, 0.0))
                self._earlier[claim] = _MEMORY * hits + hit, _MEMORY * uses + 1.0
        self.detector.update(lesson.loss >= 0.5 if self._binary else lesson.loss)
        if self.detector.drift_detected:
            self.alarms += 1
            # Reviews that are under way keep their pace, however often a detector alarms.
            self._vigil = (self._vigil or 1) % _REVIEW_EVERY + _REVIEWS * _REVIEW_EVERY
        if not self._vigil:
            return False
        self._vigil -= 1
        return self._vigil % _REVIEW_EVERY == 0

    def falls(self, claims: Claims) -> Iterator[Fall]:
        records: dict[int, dict[int, bool]] = defaultdict(dict)
        for place, lesson in enumerate(self.lessons):
            for claim, hit in claims(lesson).items():
                records[claim][place] = hit
        for claim, record in records.items():
            hits = np.array(list(record.values()), float)
            start, usual, evidence = _steepest_fall(hits, *self._earlier.get(claim, (0.0, 0.0)))
            if evidence >= _EVIDENCE:
                yield Fall(claim, list(record)[start:], hits[start:], usual)

    def state(self) -> dict[str, Any]:
        return {
            "alarms": self.alarms,
            "vigil": self._vigil,
            "lessons": [tuple(lesson) for lesson in self.lessons],
            "earlier": dict(self._earlier),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.alarms, self._vigil = int(state["alarms"]), int(state["vigil"])
        self.lessons.extend(Lesson(*lesson) for lesson in state["lessons"][-WINDOW:])
        self._earlier = dict(state["earlier"])


def _steepest_fall(hits: Floats, old_hits: float, old_uses: float) -> tuple[int, float, float]:
    """The likeliest place for the hit rate to have fallen, the rate before it, and the log of the
    likelihood ratio between a fall there and none."""
    right = old_hits + np.cumsum(hits) - hits
    uses = old_uses + np.arange(len(hits))
    all_right, all_uses = old_hits + hits.sum(), old_uses + len(hits)
    evidence = (
        _log_likelihood(right, uses)
        + _log_likelihood(all_right - right, all_uses - uses)
        - _log_likelihood(all_right, all_uses)
    )
    evidence[right * all_uses <= all_right * uses] = 0.0  # There it rose.
    start = int(evidence.argmax())
    return start, float(right[start] / max(uses[start], 1.0)), float(evidence[start])


def _log_likelihood(hits: Any, uses: Any) -> Any:
    rate = np.clip(hits / np.maximum(uses, 1.0), 1e-12, 1 - 1e-12)
    return hits * np.log(rate) + (uses - hits) * np.log1p(-rate)
