"""What a saved learner must satisfy before it is used.

A checksum shows that a file is whole, but anyone can compute one. Compiled code checks no bounds,
so all that reaches it from a file is checked here or in a `_restore`. A fault is a ValueError.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.kernels.base import Kernel, is_view
from online_tk.kernels.similarity import Similarity
from online_tk.learners import MultiLabelSVM, OnlineSVR
from online_tk.learners.classes import MAX_CLASSES
from online_tk.learners.preparation import steps_of
from online_tk.learners.watch import Lesson

# No learning gives a larger number, and a product of two of them is far from overflow.
_LARGE = 1e120
_MANY = 2**53
_MAX_BUCKETS = 10_000


def check_state(model: Any, state: dict[str, Any]) -> None:
    """Check a state that a newly built `model` is about to take on."""
    for step in steps_of(getattr(model, "prepare", None)):
        _require(not isinstance(step, (Kernel, Similarity)), "prepare")
    labels = state["classes"]["labels"] if "classes" in state else [None]
    _require(len(labels) <= MAX_CLASSES, "number of labels")
    for name, value in state.items():
        match name:
            case "supports":
                _check_supports(model._kernel, value, len(labels))
            case "classes":
                _within(value["counts"], 0, _LARGE, "count of a label")
            case "calibration" | "calibrations":
                for fit in value if name == "calibrations" else [value]:
                    _check_calibration(fit)
            case "budget":
                _within(value["attendance"], 0, _MANY, name)
                _require(value["full_at"] is None or type(value["full_at"]) is int, name)
            case "watch" if value is not None:
                _check_watch(model, value, len(labels))
            case "preferences":
                _within(value[2:], 0, _LARGE, "weight of a pair")
                _within(value[4], 1 / _LARGE, _LARGE, "distance within a pair")
            case "metrics":
                _within(list(value.values()), 0, _MANY, name)
            case "seen" | "averaged":
                _within(value, 0, _MANY, name)
            case "weights" | "evidence" | "usual_miss":
                _within(value, -_LARGE, _LARGE, name)


def check_detector(kind: type, arguments: dict[str, Any]) -> None:
    """River checks few of a detector's arguments, so one is built and tried."""
    plain = (type(None), bool, int, float, str)
    _require(all(type(value) in plain for value in arguments.values()), "drift detector")
    _require(arguments.get("max_buckets", 0) <= _MAX_BUCKETS, "drift detector")
    detector = kind(**arguments)
    for i in range(100):
        detector.update(i % 3 == 0)


def _check_supports(kernel: Kernel, supports: dict[str, Any], n_outputs: int) -> None:
    columns = supports["columns"]
    _require(len(columns["weights"]) == n_outputs, "number of outputs")
    for view in supports["examples"]:
        _require(is_view(kernel, view), "support")
    for name, values in columns.items():
        signed = name not in ("cost", "diagonal", "novelty", "arrived", "key")
        largest = _MANY if name in ("owner", "arrived", "key") else _LARGE
        _within(values, -largest * signed, largest, f"column {name}")
    _within(columns["owner"], -1, n_outputs - 1, "class of a support")
    _within(supports["unit"], 1, _MANY, "unit of weight")
    _within(supports["next_key"], columns["key"].max(initial=-1) + 1, _MANY, "next key")
    _require(len(set(columns["key"].astype(np.int64).tolist())) == len(columns["key"]), "key")


def _check_calibration(fit: dict[str, Any]) -> None:
    _within(list(fit.values()), -_LARGE, _LARGE, "calibration")
    _within(fit["count"], 0, _MANY, "calibration")
    _within(fit["spread"], 1 / _LARGE, _LARGE, "calibration")


def _check_watch(model: Any, watch: dict[str, Any], n_outputs: int) -> None:
    _within([watch["alarms"], watch["vigil"]], 0, _MANY, "count of alarms")
    for hits, uses in watch["earlier"].values():
        _within([hits, uses], 0, _MANY, "record of mistakes")
    for view, said, truth, loss, weight in map(Lesson._make, watch["lessons"]):
        _require(is_view(model._kernel, view), "recent example")
        _within([loss, weight], 0, _LARGE, "recent example")
        if isinstance(model, OnlineSVR):
            _within([said, truth], -_LARGE, _LARGE, "recent example")
            continue
        if isinstance(model, MultiLabelSVM):
            known, claimed = said
            _require(type(truth) is list, "recent label")
            outputs = [known - 1, *claimed, *truth]
        else:
            _within(truth, 0, n_outputs, "recent label")
            outputs = [said, truth]
        _require(all(type(n) is int and -1 <= n < n_outputs for n in outputs), "recent label")


def _within(values: Any, low: float, high: float, what: str) -> None:
    array = np.asarray(values)
    _require(array.dtype.kind in "iuf", what)
    array = array.astype(float, copy=False)
    _require(bool(((array >= low) & (array <= high)).all()), what)


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"impossible {what}")
