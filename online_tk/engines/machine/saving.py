"""The supports as a model file holds them, with nothing of the index's layout."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.engines.machine.state import NO_CLASS, new_state
from online_tk.engines.machine.supports import Example, Supports
from online_tk.kernels.base import is_view
from online_tk.utils.checks import LARGE, MANY, expect, within

# Each column's name in a file, its array of the `State`, and the bounds of its values.
_COLUMNS = {
    "key": ("keys", 0, MANY),
    "weights": ("weights", -LARGE, LARGE),
    "diagonal": ("diagonal", 0, LARGE),
    "owner": ("owners", NO_CLASS, MANY),
    "arrived": ("arrivals", 0, MANY),
    "novelty": ("novelty", 0, LARGE),
    "margins": ("margins", -LARGE, LARGE),
    "duals": ("duals", -LARGE, LARGE),
    "targets": ("targets", -LARGE, LARGE),
    "cost": ("costs", 0, LARGE),
    "current": ("current", -LARGE, LARGE),
}


def saved(supports: Supports) -> dict[str, Any]:
    """The arrays that the rule has no use for are left out."""
    state = supports.used
    columns = {name: getattr(state, field) for name, (field, _, _) in _COLUMNS.items()}
    return {
        "examples": supports.views,
        "numbers": [example.number for example in supports.examples],
        "beside": [example.beside for example in supports.examples],
        "columns": {
            name: values.copy()
            for name, values in columns.items()
            if name == "weights" or values.ndim == 1 or len(values)
        },
        "unit": supports.unit,
        "next_key": supports.next_key,
    }


def restore(saved: dict[str, Any], empty: Supports, n_outputs: int) -> None:
    """Columns that were left out keep their defaults. Raise ValueError for impossible ones."""
    columns = saved["columns"]
    expect(len(columns["weights"]) == n_outputs, "number of outputs")
    expect(all(is_view(empty.kernel, view) for view in saved["examples"]), "support")
    expect(all(type(n) is int for n in [*saved["numbers"], *saved["beside"]]), "number")
    within(saved["beside"], 0, MANY, "size of a support")
    own = zip(saved["examples"], saved["numbers"], saved["beside"], strict=True)
    examples = list(map(Example._make, own))
    state = new_state(empty.extras, n_outputs, len(examples))
    for name, values in columns.items():
        field, low, high = _COLUMNS[name]
        expect(values.shape == getattr(state, field).shape, f"shape of column {name}")
        within(values, low, high, f"column {name}")
        getattr(state, field)[...] = values
    within(columns["owner"], NO_CLASS, n_outputs - 1, "class of a support")
    within(saved["unit"], 1, MANY, "unit of weight")
    within(saved["next_key"], columns["key"].max(initial=-1) + 1, MANY, "next key")
    expect(len(np.unique(columns["key"].astype(np.int64))) == len(columns["key"]), "key")
    empty.load(examples, state)
    empty.unit = float(saved["unit"])
    empty.next_key = int(saved["next_key"])
