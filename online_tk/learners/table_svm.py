"""The linear support vector machine over hashed words and fragments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from online_tk.engines.machine.drift import Detector, DriftMonitor
from online_tk.engines.machine.state import NO_CLASS
from online_tk.engines.table.drift import reassign
from online_tk.fragments.parts import check_size
from online_tk.learners.base import arguments_of
from online_tk.learners.classes import ClassWeight
from online_tk.learners.classifier import BaseClassifier
from online_tk.learners.kernel_classifier import ClassCoding
from online_tk.learners.table_learner import TableLearner, Weighed
from online_tk.utils.arrays import Floats

NO_SCORES = np.zeros(0)


class TableSVM(TableLearner, BaseClassifier):
    """A linear SVM over the words, spellings and small fragments of a text, a tree or both.

    It is the quickest model, and needs no parser. Features are weighted by their rarity and hashed
    into a table of fixed size, so its memory levels off and yet no budget makes it forget a rare
    word. The last 2,000 examples can be revisited; those before them leave their weight behind.

    `x` is raw text, a tree, bracketed text, or a dict with `text`, `tree` or both. An empty text
    gets no label.

    Parameters
    ----------
    C
        The cost of an error: a dual variable is at most `C * w * class weight`.
    steps
        How many recent examples, drawn at random, are revisited after each new one.
    class_weight, half_life, prepare, keep_text
        As for `OnlineSVM`.
    drift_detector
        Any River drift detector. On an alarm, the weights of a class that has stopped holding go to
        the classes that its examples now have.
    seed
        For the draws. None counts as 0.

    References
    ----------
    Hsieh, Chang, Lin, Keerthi and Sundararajan (2008). A dual coordinate descent method for
    large-scale linear SVM.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.TableSVM()
    >>> model.learn_one("My card has not arrived", "card")
    >>> model.learn_one("What is the exchange rate?", "rates")
    >>> model.predict_one("When will my cards arrive?")
    'card'
    """

    def __init__(
        self,
        *,
        C: float = 3.0,
        steps: int = 9,
        class_weight: ClassWeight = None,
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        super().__init__(
            ClassCoding(),
            C=C,
            steps=steps,
            class_weight=class_weight,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )

    def linearize(self, n_fragments: int = 20_000) -> TableSVM:
        """A smaller copy, with only the table's `n_fragments` heaviest rows, and no examples."""
        n = check_size("n_fragments", n_fragments, at_least=1)
        small = TableSVM(**arguments_of(self))
        with self._lock:
            small._restore(self._state())
        small._table.prune(n)
        return small

    def _scores(self, view: Any) -> Floats:
        return NO_SCORES if view.is_empty else super()._scores(view)

    def _update_again(self, arrival: Weighed, truth: int, weight: float) -> None:
        self._teach(arrival, truth, weight, again=True)

    def _label_at(self, slot: int) -> Any:
        """It is None if a drift has put the example's class in doubt."""
        return next(iter(self._labels_at(slot)), None)

    def _renumber(self, outputs: list[int]) -> None:
        """The examples of a class that is dropped go with it."""
        table = self._table
        dropped = np.flatnonzero(np.equal(outputs, NO_CLASS))
        for slot in np.flatnonzero((table.window.targets[:, dropped] > 0).any(axis=1)).tolist():
            if table.window.entries[slot] is not None:
                table.remove(slot)
        super()._renumber(outputs)

    def _adapt(self, drift: DriftMonitor) -> None:
        reassign(self._table, drift)

    def _combine(
        self, models: Sequence[Self], factors: Sequence[float], start: Self | None
    ) -> None:
        self._combine_classes(models, factors, start)
        super()._combine(models, factors, start)


class CountingTableSVM(TableSVM):
    """A `TableSVM` whose table also keeps the counts of naive Bayes, for a `Classifier`."""

    _COUNTING = True
