"""The labels seen so far, their counts, and their weights."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from online_tk.errors import InputError, brief, check_number

MAX_CLASSES = 1000


class Classes:
    """Labels numbered in order of arrival. A label's number is its output in the support set."""

    def __init__(self, class_weight: Any = None) -> None:
        if isinstance(class_weight, Mapping):
            for label, weight in class_weight.items():
                check_number(
                    f"the weight of class {brief(label)}", weight, at_least=0, at_most=1e12
                )
        elif class_weight is not None and class_weight != "balanced":
            raise InputError(
                f'class_weight must be None, "balanced" or a dict, not {brief(class_weight)}'
            )
        self._class_weight = class_weight
        self.labels: list[Any] = []
        self.numbers: dict[Hashable, int] = {}
        self.counts: list[float] = []

    def check(self, y: Any) -> Hashable:
        """The label as a plain Python value, if it can be learned."""
        if isinstance(y, np.generic):
            y = y.item()
        try:
            if y in self.numbers:
                return y
            missing = y is None or bool(y != y)
        except TypeError:
            raise InputError(f"a label must be hashable and not missing: {brief(y)}") from None
        if missing:
            raise InputError(f"an example needs a label to be learned, and its label is {y}")
        if len(self.labels) + 1 + isinstance(y, bool) > MAX_CLASSES:
            raise InputError(f"{brief(y)} would be a class past the limit of {MAX_CLASSES:,}")
        return y

    def enrol(self, y: Hashable) -> int:
        """The label's number. A boolean brings its opposite along, as River's wrappers expect."""
        if y not in self.numbers:
            for label in (y, not y) if isinstance(y, bool) else (y,):
                if label not in self.numbers:
                    self.add(label)
        return self.numbers[y]

    def add(self, label: Hashable) -> None:
        self.numbers[label] = len(self.labels)
        self.labels.append(label)
        self.counts.append(0.0)

    def weight(self, number: int) -> float:
        """How much an error on this class costs now."""
        if self._class_weight is None:
            return 1.0
        if self._class_weight == "balanced":
            present = [count for count in self.counts if count]
            return sum(present) / (len(present) * self.counts[number])
        return float(self._class_weight.get(self.labels[number], 1.0))

    def state(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "counts": list(self.counts)}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels, self.counts = list(state["labels"]), [float(n) for n in state["counts"]]
        self.numbers = {label: number for number, label in enumerate(self.labels)}
        if not len(self.numbers) == len(self.labels) == len(self.counts):
            raise ValueError("the labels and their counts do not fit together")
