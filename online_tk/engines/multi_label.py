"""The codings that give each example any number of labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, Self

import numpy as np

from online_tk.engines.calibration import Calibration, mixed
from online_tk.engines.coding import NO_CLASS, Outcome, Target
from online_tk.engines.labels import MAX_CLASSES, ClassWeight, Labels, checked_class_weight
from online_tk.utils.arrays import Floats
from online_tk.utils.checks import expect, within
from online_tk.utils.errors import InputError, brief

# F1 is highest where a label is given wrongly more often than it is missed, so a miss counts more.
_MISS = 2.0
# But its weight fades to nothing between these precisions, or a hopeless label would go everywhere.
_PRECISIONS = 0.225, 0.375
_START = -1.3, 0.0, 0.5  # A label's threshold, in log odds; its mistakes; and its precision.
_STEP = 0.3
_MEMORY = 200.0  # After so many mistakes, its steps get no smaller.


class LabelCoding(Labels):
    """The truth is a list of the outputs that apply. Each label has a calibration of its own.

    A prediction is the number of outputs so far, and a list of those that it takes to apply.
    """

    task = "multi-label"

    def __init__(self) -> None:
        super().__init__()
        self.calibrations: list[Calibration] = []

    def add(self, label: Hashable) -> int:
        if label not in self.numbers:
            self.calibrations.append(Calibration())
        return super().add(label)

    def check(self, y: Any) -> dict[Hashable, bool]:
        if isinstance(y, Mapping):
            pairs = list(y.items())
        elif isinstance(y, Set):  # In an order that is the same in every process.
            pairs = [(label, True) for label in sorted(y, key=repr)]
        else:
            pairs = [(label, True) for label in (y if isinstance(y, (list, tuple)) else [y])]
        flags = {}
        for label, flag in pairs:
            if not isinstance(flag, (int, float, np.bool_, np.number)) or flag not in (0, 1):
                raise InputError(f"label {brief(label)} must be True or False, not {brief(flag)}")
            flags[self.check_label(label)] = bool(flag)
        if len(flags.keys() | self.numbers.keys()) > MAX_CLASSES:
            raise InputError(f"the example's labels would pass the limit of {MAX_CLASSES:,}")
        return flags

    def count(self, y: dict[Hashable, bool], w: float) -> tuple[list[int], float]:
        for label, applies in y.items():
            output = self.add(label)
            self.counts[output] += w * applies
        return sorted(self.numbers[label] for label, applies in y.items() if applies), w

    def calibrate(self, scores: Floats, truth: list[int], w: float) -> None:
        for output, (score, fit) in enumerate(zip(scores, self.calibrations, strict=False)):
            fit.learn(np.array([0.0, score]), int(output in truth), w)

    def target(self, truth: list[int], cost: float) -> Target:
        values = np.full(len(self.labels), -1.0)
        values[truth] = 1.0
        return Target(values, min(truth, key=self.counts.__getitem__, default=NO_CLASS), cost)

    def classes(self, truth: list[int]) -> list[int]:
        return truth

    def label_of(self, truth: list[int]) -> list[Any]:
        return [self.labels[output] for output in truth]

    def applying(self, scores: Floats) -> dict[Any, bool]:
        return self.by_label(scores > 0.0)

    def both_chances(self, scores: Floats) -> dict[Any, dict[bool, float]]:
        found = {}
        for label, score, fit in zip(self.labels, scores, self.calibrations, strict=True):
            no, yes = fit.probabilities(np.array([0.0, score])).tolist()
            found[label] = {False: no, True: yes}
        return found

    def chances(self, scores: Floats) -> dict[Any, float]:
        return {label: both[True] for label, both in self.both_chances(scores).items()}

    def judge(self, scores: Floats, truth: list[int]) -> tuple[Any, float]:
        applying = np.flatnonzero(scores > 0.0).tolist()
        loss = len({*applying} ^ {*truth}) / max(len({*applying, *truth}), 1)
        return (len(scores), applying), loss

    def claims(self, outcome: Outcome) -> dict[int, bool]:
        known, applying = outcome.predicted
        predicted = set(applying)
        wrong = predicted ^ set(outcome.truth)
        return {2 * n + (n in predicted): n not in wrong for n in range(known)}

    def rivals(
        self, claim: int, outcomes: list[Outcome], meanwhile: list[Outcome]
    ) -> list[int] | None:
        """A label that stops applying gives way to another, or to none. One that starts to apply
        takes the place of another, or else comes with one."""
        output, applies = divmod(claim, 2)
        mistakes = [outcome for outcome in outcomes if (output in outcome.truth) != applies]
        if not applies:
            votes = Counter(other for outcome in mistakes for other in outcome.predicted[1])
            other, most = max(votes.items(), key=lambda vote: vote[1], default=(NO_CLASS, 0))
            among = sum(other in outcome.predicted[1] for outcome in outcomes)
            found = self._agreed(Counter({output: most}), len(mistakes), max(among, 1))
            return None if found is None else []
        gained = [{*outcome.truth} - {*outcome.predicted[1]} or {output} for outcome in mistakes]
        votes = Counter(other for labels in gained for other in labels)
        found = self._agreed(votes, len(mistakes), len(outcomes))
        return found and [other for other in found if other != output]

    def relabel(self, changes: Mapping[Any, Any]) -> list[int]:
        outputs = super().relabel(changes)
        self.calibrations = [self.calibrations[outputs.index(n)] for n in range(len(self.labels))]
        return outputs

    def renumbered(self, truth: list[int], outputs: Sequence[int]) -> list[int]:
        return sorted({outputs[output] for output in truth} - {NO_CLASS})

    def merge(self, parts: Sequence[tuple[Self, float, int]]) -> None:
        super().merge(parts)
        self.calibrations = [
            mixed(
                (factor, part.calibrations[part.numbers[label]])
                for part, factor, _ in parts
                if label in part.numbers
            )
            for label in self.labels
        ]

    def check_truth(self, truth: Any) -> None:
        expect(type(truth) is list, "label")
        self._check_outputs(truth)

    def check_predicted(self, predicted: Any) -> None:
        known, applying = predicted
        self._check_outputs([known - 1], NO_CLASS)
        self.check_truth(applying)

    def state(self) -> dict[str, Any]:
        return super().state() | {"calibrations": [fit.state() for fit in self.calibrations]}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        expect(len(state["calibrations"]) == len(self.labels), "calibration")
        self.calibrations = list(map(Calibration.restored, state["calibrations"]))


class ThresholdCoding(LabelCoding):
    """The engine's scores are log odds, and a label applies from a threshold of its own.

    It rises when the label is given wrongly, and falls when it is missed.
    """

    def __init__(self, class_weight: ClassWeight = None) -> None:
        super().__init__()
        self.class_weight = checked_class_weight(class_weight)
        self.record = np.zeros((0, len(_START)))

    def add(self, label: Hashable) -> int:
        if label not in self.numbers:
            self.record = np.vstack([self.record, _START])
        return super().add(label)

    def calibrate(self, scores: Floats, truth: list[int], w: float) -> None:
        thresholds, mistakes, precisions = self.record[: len(scores)].T
        given = scores > thresholds
        due = self.target(truth, w).values[: len(scores)] > 0.0
        wrong = min(w, 1.0) * (given != due)
        np.minimum(mistakes + wrong, _MEMORY, out=mistakes)
        precisions += min(w, 1.0) * given * (due - precisions) / np.minimum(5.0 + mistakes, 40.0)
        moves = np.where(given, 1.0, np.interp(precisions, _PRECISIONS, (0.0, -_MISS)))
        thresholds += _STEP * wrong * moves / np.sqrt(1.0 + mistakes)

    def decided(self, scores: Floats) -> Floats:
        """Scores that are above 0 where a label applies. Its weight multiplies its odds."""
        if self.class_weight is not None and len(scores):
            scores = scores + np.log(np.maximum(self.odds_factors(), 1e-12))
        return scores - self.record[:, 0]

    def both_chances(self, scores: Floats) -> dict[Any, dict[bool, float]]:
        from scipy.special import expit  # It takes a while to load, and few models need it.

        chances = self.by_label(expit(scores + self.record[:, 0]))
        return {label: {False: 1.0 - chance, True: chance} for label, chance in chances.items()}

    def relabel(self, changes: Mapping[Any, Any]) -> list[int]:
        outputs = super().relabel(changes)
        self.record = self.record[[outputs.index(n) for n in range(len(self.labels))]]
        return outputs

    def merge(self, parts: Sequence[tuple[Self, float, int]]) -> None:
        super().merge(parts)
        for label, output in self.numbers.items():
            own = [part.record[part.numbers[label]] for part, *_ in parts if label in part.numbers]
            self.record[output] = np.mean(own, axis=0)

    def state(self) -> dict[str, Any]:
        return super().state() | {"record": self.record.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.record = np.array(state["record"], float).reshape(len(self.labels), len(_START))
        within(self.record[:, 1:], -1e-9, _MEMORY, "record of a label")
