"""Watching a learner's mistakes with a River drift detector."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

from river import base

from online_tk.errors import InputError, brief
from online_tk.kernels.index import View

WINDOW = 200


class Lesson(NamedTuple):
    """A recent example, and how the model did on it before learning it."""

    view: View
    said: Any
    truth: Any
    loss: float  # From 0 for right to 1 for wrong.
    weight: float


class Watch:
    """A private copy of a detector, and the last `WINDOW` examples."""

    def __init__(self, detector: Any) -> None:
        if not isinstance(detector, (base.DriftDetector, base.BinaryDriftDetector)):
            raise InputError(
                "drift_detector must be a River drift detector, such as river.drift.ADWIN(), "
                f"not {brief(detector)}"
            )
        self.detector: Any = detector.clone()
        self.lessons: deque[Lesson] = deque(maxlen=WINDOW)
        self.alarms = 0

    def record(self, lesson: Lesson) -> list[Lesson]:
        """Take in an example. After an alarm, give those that came since the change."""
        self.lessons.append(lesson)
        binary = isinstance(self.detector, base.BinaryDriftDetector)
        self.detector.update(lesson.loss >= 0.5 if binary else lesson.loss)
        self.alarms += bool(self.detector.drift_detected)
        return []

    def state(self) -> dict[str, Any]:
        return {"alarms": self.alarms, "lessons": [tuple(lesson) for lesson in self.lessons]}

    def restore(self, state: dict[str, Any]) -> None:
        self.alarms = int(state["alarms"])
        self.lessons.extend(Lesson(*lesson) for lesson in state["lessons"])
