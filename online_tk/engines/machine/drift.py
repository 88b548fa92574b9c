"""Watching a learner's predictions: when a drift detector alarms, which of them stopped holding.

A prediction makes claims, such as "this is of class 3". The detector says that something has
changed; the record of each claim says whether it was that one, and since when.
"""

from __future__ import annotations

import copy
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from river import base

from online_tk.engines.machine.example import Example, saved_origins, with_origins
from online_tk.engines.machine.targets import Coding, Outcome
from online_tk.kernels.base import Kernel, is_view
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, MANY, Unsaved, expect, within
from online_tk.utils.errors import InputError, brief

Detector = base.DriftDetector | base.BinaryDriftDetector

WINDOW = 300
# A rare class shows its change later than the detector does, so an alarm starts several reviews.
_REVIEWS = 8
_REVIEW_EVERY = 25
# The log likelihood ratio from which a fall in a claim's hit rate is not taken for chance.
_EVIDENCE = 8.0
# How much of a claim's record from before the window each further use of it leaves.
_MEMORY = 0.99


class Change(NamedTuple):
    """A claim whose hit rate has fallen."""

    claim: int
    places: list[int]  # In the window, of the outcomes that made the claim since then.
    hits: Floats  # 1 where it was right, else 0.
    usual: float  # Its hit rate before.


class DriftMonitor:
    """A private copy of a detector, the last `WINDOW` outcomes, and each claim's earlier record."""

    def __init__(self, detector: Detector, coding: Coding) -> None:
        if not isinstance(detector, Detector):
            raise InputError(
                "drift_detector must be a River drift detector, such as river.drift.ADWIN(), "
                f"not {brief(detector)}"
            )
        self.detector: Any = detector.clone()
        self.window: deque[Outcome] = deque()
        self.alarms = 0
        self._coding = coding
        self._binary = isinstance(detector, base.BinaryDriftDetector)
        self._earlier: dict[int, tuple[float, float]] = {}  # Hits and uses.
        self._reviewing = 0  # For how many more examples reviews go on.

    def record(self, outcome: Outcome) -> bool:
        """Take in an outcome, and say whether it is time for a review."""
        self.window.append(outcome)
        if len(self.window) > WINDOW:
            for claim, hit in self._coding.claims(self.window.popleft()).items():
                hits, uses = self._earlier.get(claim, (0.0, 0.0))
                self._earlier[claim] = _MEMORY * hits + hit, _MEMORY * uses + 1.0
        self.detector.update(outcome.loss >= 0.5 if self._binary else outcome.loss)
        if self.detector.drift_detected:
            self.alarms += 1
            # Reviews that are under way keep their pace, however often a detector alarms.
            self._reviewing = (self._reviewing or 1) % _REVIEW_EVERY + _REVIEWS * _REVIEW_EVERY
        if not self._reviewing:
            return False
        self._reviewing -= 1
        return self._reviewing % _REVIEW_EVERY == 0

    def forget(self, example: Example) -> bool:
        """Take an example out of the window. Say whether it was there."""
        size = len(self.window)
        self.window = deque(o for o in self.window if not example.is_same(o.example))
        return len(self.window) < size

    def clear(self) -> None:
        """Drop all that speaks of outputs by their numbers."""
        self.window.clear()
        self._earlier.clear()

    def changes(self) -> Iterator[Change]:
        records: dict[int, dict[int, bool]] = defaultdict(dict)
        for place, outcome in enumerate(self.window):
            for claim, hit in self._coding.claims(outcome).items():
                records[claim][place] = hit
        for claim, record in records.items():
            hits = np.array(list(record.values()), float)
            start, usual, evidence = _change_point(hits, *self._earlier.get(claim, (0.0, 0.0)))
            if evidence >= _EVIDENCE:
                yield Change(claim, list(record)[start:], hits[start:], usual)

    def state(self) -> dict[str, Any]:
        return {
            "alarms": self.alarms,
            "vigil": self._reviewing,
            "lessons": [(outcome.example.view, *outcome[1:]) for outcome in self.window],
            "origins": saved_origins(outcome.example for outcome in self.window),
            "earlier": dict(self._earlier),
            "detector": Unsaved(copy.deepcopy(self.detector)),
        }

    def check(self, state: dict[str, Any], kernel: Kernel, n_outputs: int) -> None:
        within([state["alarms"], state["vigil"]], 0, MANY, "count of alarms")
        for hits, uses in state["earlier"].values():
            within([hits, uses], 0, MANY, "record of mistakes")
        for outcome in _outcomes(state):
            expect(is_view(kernel, outcome.example.view), "recent example")
            within([outcome.loss, outcome.weight], 0, LARGE, "recent example")
            self._coding.check_outcome(outcome, n_outputs)

    def restore(self, state: dict[str, Any]) -> None:
        """A model file does not hold the detector's own window, so there it starts anew."""
        self.alarms = int(state["alarms"])
        self.window = deque(_outcomes(state)[-WINDOW:])
        self._reviewing = int(state["vigil"])
        self._earlier = dict(state["earlier"])
        kept = state.get("detector")
        if isinstance(kept, Unsaved):
            self.detector = copy.deepcopy(kept.value)


def _outcomes(state: dict[str, Any]) -> list[Outcome]:
    saved = state["lessons"]
    examples = with_origins([values[0] for values in saved], state.get("origins"))
    return [Outcome(example, *values[1:]) for example, values in zip(examples, saved, strict=True)]


def _change_point(hits: Floats, old_hits: float, old_uses: float) -> tuple[int, float, float]:
    """The likeliest place for the hit rate to have fallen, the rate before it, and the evidence.

    The evidence is the log of the likelihood ratio between a fall there and none.
    """
    right = old_hits + np.cumsum(hits) - hits
    uses = old_uses + np.arange(len(hits))
    all_right = old_hits + hits.sum()
    all_uses = old_uses + len(hits)
    evidence = (
        _log_likelihood(right, uses)
        + _log_likelihood(all_right - right, all_uses - uses)
        - _log_likelihood(all_right, all_uses)
    )
    evidence[right * all_uses <= all_right * uses] = 0.0  # There it rose.
    start = int(evidence.argmax())
    return start, float(right[start] / max(uses[start], 1.0)), float(evidence[start])


def _log_likelihood(hits: Any, uses: Any) -> Floats:
    rate = np.clip(hits / np.maximum(uses, 1.0), 1e-12, 1 - 1e-12)
    return hits * np.log(rate) + (uses - hits) * np.log1p(-rate)
