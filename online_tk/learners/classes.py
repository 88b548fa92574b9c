"""The labels seen so far, their counts, and their weights."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from online_tk.engines.machine.state import NO_CLASS
from online_tk.utils.checks import LARGE, expect, within
from online_tk.utils.errors import InputError, brief, check_number

MAX_CLASSES = 1000

ClassWeight = Mapping[Any, float] | str | None


class Classes:
    """Labels numbered in order of arrival. A label's number is its output in the model."""

    def __init__(self, class_weight: ClassWeight = None) -> None:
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

    def weigh(self, number: int, w: float) -> float:
        """What an error costs now, on an example of this class that has the weight `w`."""
        if self._class_weight is None:
            return w
        if isinstance(self._class_weight, Mapping):
            return w * float(self._class_weight.get(self.labels[number], 1.0))
        present = [count for count in self.counts if count]
        # The class's count includes w, so this quotient cannot overflow, however small w is.
        return min(w / self.counts[number], 1.0) * sum(present) / len(present)

    def relabelled(self, changes: Mapping[Any, Any]) -> tuple[dict[str, Any], list[int]]:
        """The state after renaming, merging and dropping, and each label's new number in it."""
        if not isinstance(changes, Mapping):
            raise InputError(f"expected a dict from old labels to new ones, found {brief(changes)}")
        for label in changes:
            if label not in self.numbers:
                raise InputError(
                    f"the model has no label {brief(label)}; its labels are {brief(self.labels)}"
                )
        new = Classes()
        numbers = []
        for old, count in zip(self.labels, self.counts, strict=True):
            label = changes.get(old, old)
            if label is None:
                numbers.append(NO_CLASS)
                continue
            label = new.check(label)
            if label not in new.numbers:
                new.add(label)
            numbers.append(new.numbers[label])
            new.counts[numbers[-1]] += count
        return new.state(), numbers

    def combine(self, parts: Sequence[Classes], shared: Classes | None) -> None:
        """Add the labels and counts of some models, each of which includes the `shared` ones."""
        for part in parts:
            for label, count in zip(part.labels, part.counts, strict=True):
                if self.check(label) not in self.numbers:
                    self.add(label)
                self.counts[self.numbers[label]] += count
        for number, count in enumerate(shared.counts if shared else []):
            self.counts[number] = max(self.counts[number] - (len(parts) - 1) * count, 0.0)

    def state(self) -> dict[str, Any]:
        return {"labels": list(self.labels), "counts": list(self.counts)}

    @staticmethod
    def check_state(state: dict[str, Any]) -> None:
        labels = state["labels"]
        expect(len(set(labels)) == len(labels) <= MAX_CLASSES, "number of labels")
        expect(np.shape(state["counts"]) == (len(labels),), "number of labels")
        within(state["counts"], 0, LARGE, "count of a label")

    def restore(self, state: dict[str, Any]) -> None:
        self.labels = list(state["labels"])
        self.counts = [float(count) for count in state["counts"]]
        self.numbers = {label: number for number, label in enumerate(self.labels)}
