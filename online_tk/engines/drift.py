"""Watching a learner's predictions: which of them have stopped holding, and since when.

A prediction makes claims, such as "this is of class 3". An alarm says that something has changed,
and the record of each claim says whether it was that one. Only a claim whose mistakes agree on
another label has a new meaning; any other has met noise.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np
from river import base

from online_tk.engines.base import RECENT, Change
from online_tk.engines.coding import NO_CLASS, Coding, Outcome
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, MANY, expect, within
from online_tk.utils.errors import InputError, brief

RiverDetector = base.DriftDetector | base.BinaryDriftDetector
Detector = RiverDetector | str | None

WINDOW = 300
# A rare class shows its change later than the detector does, so an alarm starts several reviews.
_REVIEWS = 8
_REVIEW_EVERY = 25
# The log likelihood ratio from which a fall in a claim's hit rate is not taken for chance.
_EVIDENCE = 8.0
# How much of a claim's record from before the window each further use of it leaves.
_MEMORY = 0.99
# With no detector, a claim is looked at while its misses, against the hit rate of its record, have
# this much evidence that it now holds half as often. That is Page's cumulative sum.
_SUSPICION = 4.0
# A detector is told at most twice this many losses before it starts again from the latest of them.
_REMEMBERED = 2000
_LOG_2 = math.log(2.0)


class DriftMonitor:
    """The last `WINDOW` outcomes, each claim's earlier record, and what has been reacted to."""

    def __init__(self, detector: Detector, coding: Coding) -> None:
        if not (isinstance(detector, RiverDetector) or detector == "auto"):
            raise InputError(
                'drift_detector must be "auto", None or a River drift detector, such as '
                f"river.drift.ADWIN(), not {brief(detector)}"
            )
        self.alarms = 0
        self.window: deque[Outcome] = deque()
        # For each output that has changed its meaning, the first example that has the new one.
        self.outdated: dict[int, int] = {}
        self._coding = coding
        self._detector = None if isinstance(detector, str) else _Replayed(detector)
        self._earlier: dict[int, tuple[float, float]] = {}  # Hits and uses.
        self._sums: dict[int, tuple[float, float, float]] = {}  # Hits, uses and suspicion.
        self._reviewing = 0  # For how many more examples reviews go on.
        # While the latest reactions can be undone: the mistakes that they rest on, each with
        # whether it still stands, and what was outdated before them.
        self._evidence: dict[int, bool] = {}
        self._before: dict[int, int] = {}

    def record(self, number: int, scores: Floats, truth: Any) -> list[Change]:
        """Take in an example's scores, and give the changes that call for a reaction now."""
        coding = self._coding
        predicted, loss = coding.judge(scores, truth)
        outcome = Outcome(number, predicted, truth, loss)
        self.window.append(outcome)
        if len(self.window) > WINDOW:
            for claim, hit in coding.claims(self.window.popleft()).items():
                hits, uses = self._earlier.get(claim, (0.0, 0.0))
                self._earlier[claim] = _MEMORY * hits + hit, _MEMORY * uses + 1.0
        if self._detector is None:
            suspects = self._suspects(outcome)
            if suspects and not self._reviewing and any(self._changes(suspects)):
                self._alarm()
        elif self._detector.alarms_at(loss):
            self._alarm()
        if not self._reviewing:
            return []
        self._reviewing -= 1
        return [] if self._reviewing % _REVIEW_EVERY else self._review()

    def _alarm(self) -> None:
        """Reviews that are under way keep their pace, however often a detector alarms."""
        self.alarms += 1
        self._reviewing = (self._reviewing or 1) % _REVIEW_EVERY + _REVIEWS * _REVIEW_EVERY

    def _suspects(self, outcome: Outcome) -> set[int]:
        suspects = set()
        for claim, hit in self._coding.claims(outcome).items():
            hits, uses, suspicion = self._sums.get(claim, (0.0, 0.0, 0.0))
            if hit:
                suspicion = max(suspicion - _LOG_2, 0.0)
            else:
                rate = hits / (uses + 1.0)
                suspicion += math.log((1.0 - rate / 2) / (1.0 - rate))
                if suspicion >= _SUSPICION:
                    suspects.add(claim)
                    suspicion = min(suspicion, 2 * _SUSPICION)
            self._sums[claim] = _MEMORY * hits + hit, _MEMORY * uses + 1.0, suspicion
        return suspects

    def _changes(self, among: set[int] | None = None) -> Iterator[Change]:
        records: dict[int, list[tuple[Outcome, bool]]] = defaultdict(list)
        for outcome in self.window:
            for claim, hit in self._coding.claims(outcome).items():
                if among is None or claim in among:
                    records[claim].append((outcome, hit))
        for claim, record in records.items():
            hits = np.array([hit for _, hit in record], float)
            if hits.all():
                continue
            start, usual, evidence = _change_point(hits, *self._earlier.get(claim, (0.0, 0.0)))
            since = [outcome for outcome, _ in record[start:]]
            if evidence < _EVIDENCE:
                continue
            meanwhile = [outcome for outcome in self.window if outcome.number >= since[0].number]
            if (rivals := self._coding.rivals(claim, since, meanwhile)) is not None:
                numbers = [outcome.number for outcome in since]
                yield Change([claim // 2, *rivals], bool(claim % 2), numbers, hits[start:], usual)

    def _review(self) -> list[Change]:
        changes = list(self._changes())
        if changes:
            start = min(change.numbers[0] for change in changes)
            self._evidence = {n: s for n, s in self._evidence.items() if n > start - RECENT}
            if not self._evidence:
                self._before = dict(self.outdated)
            for change in changes:
                self.outdated |= dict.fromkeys(change.outputs, start)
                pairs = zip(change.numbers, change.hits, strict=True)
                self._evidence |= {number: True for number, hit in pairs if not hit}
        return changes

    def is_outdated(self, number: int, truth: Any) -> bool:
        """Whether an example's label is from before that label changed its meaning."""
        changed = self.outdated.items()
        return any(number < start and self._coding.concerns(truth, n) for n, start in changed)

    def forget(self, numbers: set[int]) -> list[int]:
        """Leave out some examples. If the latest reactions rested on them, give their outputs."""
        self.window = deque(outcome for outcome in self.window if outcome.number not in numbers)
        self._evidence |= dict.fromkeys(numbers & self._evidence.keys(), False)
        if 2 * sum(self._evidence.values()) >= len(self._evidence):
            return []
        outputs = [n for n, start in self.outdated.items() if self._before.get(n) != start]
        before = self._before
        self._clear()
        self.outdated = before
        return sorted(outputs)

    def renumber(self, outputs: list[int]) -> None:
        changed = sorted(self.outdated.items(), key=lambda pair: pair[1])
        self._clear()
        self.outdated = {outputs[old]: start for old, start in changed if outputs[old] != NO_CLASS}

    def _clear(self) -> None:
        self.window.clear()
        self.outdated, self._earlier, self._sums, self._evidence, self._before = {}, {}, {}, {}, {}

    def state(self) -> dict[str, Any]:
        return {
            "alarms": self.alarms,
            "reviewing": self._reviewing,
            "window": list(map(tuple, self.window)),
            "earlier": dict(self._earlier),
            "sums": dict(self._sums),
            "outdated": dict(self.outdated),
            "evidence": dict(self._evidence),
            "before": dict(self._before),
            "losses": np.array([] if self._detector is None else self._detector.losses),
        }

    def restore(self, state: dict[str, Any]) -> None:
        within([state["alarms"], state["reviewing"]], 0, MANY, "count of alarms")
        self.alarms, self._reviewing = int(state["alarms"]), int(state["reviewing"])
        self.window = deque(map(Outcome._make, state["window"][-WINDOW:]))
        for number, predicted, truth, loss in self.window:
            expect(type(number) is int and 0 <= loss <= 1, "recent example")
            self._coding.check_predicted(predicted)
            self._coding.check_truth(truth)
        self._earlier = {claim: (hits, uses) for claim, (hits, uses) in state["earlier"].items()}
        self._sums = {claim: (hits, uses, s) for claim, (hits, uses, s) in state["sums"].items()}
        for record in *self._earlier.values(), *self._sums.values():
            expect(0 <= record[0] <= record[1] <= MANY and 0 <= record[-1] <= LARGE, "record")
        self.outdated, self._before = dict(state["outdated"]), dict(state["before"])
        for output, start in *self.outdated.items(), *self._before.items():
            expect(output in range(len(self._coding.labels)) and type(start) is int, "change")
        self._evidence = {int(n): bool(stands) for n, stands in state["evidence"].items()}
        within(state["losses"], 0, 1, "loss")
        if self._detector is not None:
            self._detector.start(state["losses"][-2 * _REMEMBERED :].tolist())


class _Replayed:
    """A River detector, whose state is the losses that it has been told."""

    def __init__(self, template: Any) -> None:
        seeded = {"seed": 0} if getattr(template, "seed", 0) is None else {}
        self._template = template.clone(seeded)
        self._is_binary = isinstance(template, base.BinaryDriftDetector)
        self.start([])

    def start(self, losses: list[float]) -> None:
        self._detector = self._template.clone()
        self.losses = losses
        for loss in losses:
            self._tell(loss)

    def _tell(self, loss: float) -> None:
        self._detector.update(loss >= 0.5 if self._is_binary else loss)

    def alarms_at(self, loss: float) -> bool:
        if len(self.losses) >= 2 * _REMEMBERED:
            self.start(self.losses[-_REMEMBERED:])
        self.losses.append(loss)
        self._tell(loss)
        return bool(self._detector.drift_detected)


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
