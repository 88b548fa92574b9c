"""Labels and their numbers, and the coding that gives each example one class."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from online_tk.engines.calibration import Calibration, mixed
from online_tk.engines.coding import NO_CLASS, Coding, Outcome, Target
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import LARGE, expect, within
from online_tk.utils.errors import InputError, brief, check_number

MAX_CLASSES = 1000

# A claim has a new meaning only if this many of its mistakes, and half of them, agree on a label,
_AGREEING = 4
# and if that is e to this power times likelier than labels drawn by chance would make it.
_EVIDENCE = 7.0
_ONE_WAY = 20  # The mistakes that it takes to show that a class has only moved into another.

ClassWeight = Mapping[Any, float] | str | None


class Labels(Coding):
    """Labels numbered in order of arrival. A label's number is its output in the model."""

    class_weight: ClassWeight = None

    def __init__(self) -> None:
        self.labels = []
        self.numbers: dict[Hashable, int] = {}
        self.counts = []

    def check_label(self, y: Any) -> Hashable:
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

    def add(self, label: Hashable) -> int:
        """The label's number, which is the next one if it is new."""
        if label not in self.numbers:
            self.numbers[label] = len(self.labels)
            self.labels.append(label)
            self.counts.append(0.0)
        return self.numbers[label]

    def uncount(self, truth: Any, w: float) -> None:
        for output in self.classes(truth):
            self.counts[output] = max(self.counts[output] - w, 0.0)

    def weigh(self, truth: int, w: float) -> float:
        """What an error costs now, on an example of this class that has the weight `w`."""
        if self.class_weight is None:
            return w
        if isinstance(self.class_weight, Mapping):
            return w * float(self.class_weight.get(self.labels[truth], 1.0))
        present = [count for count in self.counts if count] or [w]
        return w / max(self.counts[truth], w) * sum(present) / len(present)

    def odds_factors(self) -> Floats:
        """The class weights, as they bear on answers. Balancing goes half of the way in log odds,
        which is about where F1 is highest: all of the way, a rare class is mostly given wrongly."""
        if self.class_weight != "balanced":
            return np.array([self.weigh(truth, 1.0) for truth in range(len(self.labels))])
        counts = np.maximum(self.counts, 1.0)
        return np.sqrt(counts.mean() / counts)

    def by_label(self, values: np.ndarray) -> dict[Any, Any]:
        return dict(zip(self.labels, values.tolist(), strict=False))

    def concerns(self, truth: Any, output: int) -> bool:
        return output in self.classes(truth)

    def _agreed(
        self, votes: Counter[int], n_mistakes: int, n: int, own: int | None = None
    ) -> list[int] | None:
        """The labels that took over, from their votes among a claim's `n` latest examples.

        If only a part of the class `own` has moved, that shows among its mistakes alone.
        """
        if not votes:
            return None
        best, most = votes.most_common(1)[0]
        total = sum(self.counts) or 1.0
        by_chance = max(self.counts[best] / total, 1.0 / len(self.labels))
        evidence = _evidence(most, n, by_chance)
        if own is not None:
            others = max(1.0 - self.counts[own] / total, by_chance)
            evidence = max(evidence, _evidence(most, n_mistakes, by_chance / others) / 2)
        if most < _AGREEING or 2 * most < n_mistakes or evidence < _EVIDENCE:
            return None
        return [label for label, count in votes.most_common() if 2 * count >= most]

    def relabel(self, changes: Mapping[Any, Any]) -> list[int]:
        """Rename, merge and drop labels. Give each one's new number, or `NO_CLASS`."""
        if not isinstance(changes, Mapping):
            raise InputError(f"expected a dict from old labels to new ones, found {brief(changes)}")
        for label in changes:
            self.output_of(label)
        new = Labels()
        outputs = []
        for old, count in zip(self.labels, self.counts, strict=True):
            label = changes.get(old, old)
            outputs.append(NO_CLASS if label is None else new.add(new.check_label(label)))
            if label is not None:
                new.counts[outputs[-1]] += count
        self.labels, self.numbers, self.counts = new.labels, new.numbers, new.counts
        return outputs

    def merge(self, parts: Sequence[tuple[Self, float, int]]) -> None:
        for part, _, times in parts:
            for label, count in zip(part.labels, part.counts, strict=True):
                output = self.add(self.check_label(label))
                self.counts[output] = max(self.counts[output] + times * count, 0.0)

    def _check_outputs(self, outputs: list[Any], least: int = 0) -> None:
        expect(all(type(n) is int and least <= n < len(self.labels) for n in outputs), "label")

    def state(self) -> dict[str, Any]:
        return super().state() | {"labels": list(self.labels), "counts": list(self.counts)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for label in state["labels"]:
            self.add(label)
        expect(len(state["labels"]) == len(self.labels) <= MAX_CLASSES, "number of labels")
        expect(np.shape(state["counts"]) == (len(self.labels),), "number of labels")
        within(state["counts"], 0, LARGE, "count of a label")
        self.counts = [float(count) for count in state["counts"]]


def _evidence(most: int, n: int, by_chance: float) -> float:
    """The log of how much likelier `most` in `n` is at its own rate than by chance, if higher."""
    if most <= n * by_chance:
        return 0.0
    rest = (n - most) * math.log((1.0 - most / n) / (1.0 - by_chance)) if most < n else 0.0
    return most * math.log(most / n / by_chance) + rest


def checked_class_weight(class_weight: ClassWeight) -> ClassWeight:
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            check_number(f"the weight of class {brief(label)}", weight, at_least=0, at_most=1e12)
    elif class_weight is not None and class_weight != "balanced":
        raise InputError(
            f'class_weight must be None, "balanced" or a dict, not {brief(class_weight)}'
        )
    return class_weight


@functools.lru_cache(256)
def _one_against_the_rest(truth: int, n_outputs: int) -> Floats:
    """The array is shared, so no rule may write to it."""
    return np.where(np.arange(n_outputs) == truth, 1.0, -1.0)


class ClassCoding(Labels):
    """The truth is a class's number. A prediction claims that the example is of some class."""

    task = "classification"
    competes = True

    def __init__(self, class_weight: ClassWeight = None) -> None:
        super().__init__()
        self.class_weight = checked_class_weight(class_weight)
        self.calibration = Calibration()

    def check(self, y: Any) -> Hashable:
        return self.check_label(y)

    def enrol(self, y: Hashable) -> int:
        """The label's number. A boolean brings its opposite along, as River's wrappers expect."""
        if (truth := self.numbers.get(y)) is None:
            truth = self.add(y)
            if isinstance(y, bool):
                self.add(not y)
        return truth

    def count(self, y: Hashable, w: float) -> tuple[int, float]:
        truth = self.enrol(y)
        self.counts[truth] += w
        return truth, self.weigh(truth, w)

    def recount(self, y: Hashable, w: float) -> tuple[int, float] | None:
        truth = self.numbers.get(y)
        return (truth, self.weigh(truth, w)) if truth is not None and self.counts[truth] else None

    def calibrate(self, scores: Floats, truth: int, w: float) -> None:
        if truth < len(scores):
            self.calibration.learn(scores, truth, w)

    def target(self, truth: int, cost: float) -> Target:
        return Target(_one_against_the_rest(truth, len(self.labels)), truth, cost)

    def classes(self, truth: int) -> list[int]:
        return [] if truth == NO_CLASS else [truth]

    def label_of(self, truth: int) -> Any:
        return None if truth == NO_CLASS else self.labels[truth]

    def chances(self, scores: Floats) -> dict[Any, float]:
        return self.by_label(self.calibration.probabilities(scores)) if len(scores) else {}

    def weighted(self, scores: Floats) -> Floats:
        """Scores under which a class's odds are multiplied by its factor."""
        weights = self.odds_factors()
        return scores - self.calibration.gaps(weights / (weights.max() or 1.0))

    def voted(self, scores: Floats, votes: Mapping[int, float]) -> Floats:
        """Scores for an example that has had several labels: their odds are those of the votes."""
        voted = list(votes)
        shares = np.array([self.weigh(truth, 1.0) * votes[truth] for truth in voted])
        if np.count_nonzero(shares == shares.max()) > 1:
            return scores
        lead = self.calibration.gaps(np.array([1.0 / (1.0 + len(voted))])).item()
        top = max(scores.max(), np.delete(scores, voted).max(initial=-np.inf) + lead)
        scores = scores.copy()
        scores[voted] = top - self.calibration.gaps(shares / shares.max())
        return scores

    def most_probable(self, scores: Floats) -> Any:
        return self.labels[self.calibration.most_probable(scores)] if len(scores) else None

    def judge(self, scores: Floats, truth: int) -> tuple[int, float]:
        predicted = int(scores.argmax()) if len(scores) else NO_CLASS
        return predicted, float(predicted != truth)

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        predicted = outcome.predicted
        return {} if predicted == NO_CLASS else {2 * predicted + 1: not outcome.loss}

    def rivals(
        self, claim: int, outcomes: list[Outcome], meanwhile: list[Outcome]
    ) -> list[int] | None:
        votes = Counter(outcome.truth for outcome in outcomes if outcome.loss)
        found = self._agreed(votes, votes.total(), len(outcomes), claim // 2)
        if not found:
            return None
        back = [own.truth == claim // 2 for own in meanwhile if own.predicted == found[0]]
        if 2 * sum(back) >= max(len(back), 3):  # The two have traded places.
            return found
        # A class that merely comes in a burst takes few examples, or a small part of its own.
        has_it = sum(own.truth == found[0] for own in meanwhile)
        return found if votes[found[0]] >= max(_ONE_WAY, has_it / 2) else None

    def renumbered(self, truth: int, outputs: Sequence[int]) -> int:
        return NO_CLASS if truth == NO_CLASS else outputs[truth]

    def merge(self, parts: Sequence[tuple[Self, float, int]]) -> None:
        super().merge(parts)
        self.calibration = mixed((factor, part.calibration) for part, factor, _ in parts)

    def check_truth(self, truth: Any) -> None:
        """An example that an older file holds may have lost its class to a drift."""
        self._check_outputs([truth], NO_CLASS)

    def state(self) -> dict[str, Any]:
        return super().state() | {"calibration": self.calibration.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.calibration = Calibration.restored(state["calibration"])
