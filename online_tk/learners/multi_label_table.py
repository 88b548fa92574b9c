"""The table, for examples that have any number of labels."""

from __future__ import annotations

from typing import Any

from online_tk.engines.machine.drift import Detector, DriftMonitor
from online_tk.engines.table.drift import restart
from online_tk.learners.classes import Classes
from online_tk.learners.multi_label import BaseMultiLabel, LabelCoding
from online_tk.learners.table_learner import TableLearner


class MultiLabelTableSVM(BaseMultiLabel, TableLearner):
    """A `TableSVM` that takes its labels, and answers, as `MultiLabelSVM` does.

    Parameters
    ----------
    C, steps, half_life, prepare, seed, keep_text
        As for `TableSVM`.
    drift_detector
        Any River drift detector. On an alarm, a label that has stopped holding is learned anew from
        the examples since the change.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.MultiLabelTableSVM()
    >>> model.learn_one("cats sleep", ["animal"])
    >>> model.learn_one("cars run", ["motion"])
    >>> model.learn_one("dogs run", ["animal", "motion"])
    >>> model.predict_one("dogs and cats sleep")
    {'animal': True, 'motion': False}
    """

    def __init__(
        self,
        *,
        C: float = 3.0,
        steps: int = 9,
        half_life: float | None = None,
        drift_detector: Detector | None = None,
        prepare: Any = None,
        seed: int | None = None,
        keep_text: bool = True,
    ) -> None:
        self._classes = Classes()
        self._calibrations = []
        super().__init__(
            LabelCoding(self._classes),
            C=C,
            steps=steps,
            half_life=half_life,
            drift_detector=drift_detector,
            prepare=prepare,
            seed=seed,
            keep_text=keep_text,
        )

    def _renumber(self, outputs: list[int]) -> None:
        TableLearner._renumber(self, outputs)

    def _adapt(self, drift: DriftMonitor) -> None:
        restart(self._table, drift)
