"""Making a learner out of supports whose weights were found elsewhere."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from online_tk.arrays import Floats, Ints
from online_tk.kernels.indexes.base import View
from online_tk.learners import reduction
from online_tk.learners.base import KernelLearner
from online_tk.learners.corpus import targets_of
from online_tk.machine.budget import _novelty
from online_tk.machine.working_set import WorkingSet

L = TypeVar("L", bound=KernelLearner)

# These columns follow from the others.
_DERIVED = ("key", "margins", "diagonal", "novelty")


class Table(NamedTuple):
    """Supports outside any index: their views, and a working set's columns in true units."""

    views: list[View]
    columns: dict[str, NDArray[Any]]

    def take(self, slots: Ints) -> Table:
        views = [self.views[slot] for slot in slots.tolist()]
        return Table(views, {name: values[..., slots] for name, values in self.columns.items()})

    def then(self, other: Table) -> Table:
        columns = {
            name: np.concatenate([values, other.columns[name]], axis=-1)
            for name, values in self.columns.items()
            if name in other.columns
        }
        return Table(self.views + other.views, columns)


def table_of(supports: WorkingSet) -> Table:
    columns = {
        name: values / supports.unit if name in supports.scaled else values
        for name, values in supports.state()["columns"].items()
        if name not in _DERIVED
    }
    return Table(list(supports.views), columns)


def svm_table(views: list[View], owners: Ints, costs: Floats, duals: Floats) -> Table:
    """The supports of an SVM whose weights are its dual variables."""
    columns = {
        "weights": duals.copy(),
        "duals": duals,
        "targets": targets_of(owners, len(duals)),
        "cost": costs,
        "owner": owners,
        "arrived": np.arange(len(views)),
    }
    return Table(views, columns)


def blank(model: L, **changes: Any) -> L:
    """A learner that has learned nothing, and shares this one's arguments without copying them."""
    return type(model)(**model._arguments() | changes)


def fill(model: KernelLearner, table: Table, threads: int | None = None) -> None:
    """Give a blank learner its supports. Those past its budget leave their weight to the rest."""
    supports = model._supports
    used = np.any([table.columns[name].any(axis=0) for name in supports.linear], axis=0)
    table = table.take(np.flatnonzero(used))
    if model.budget is not None:
        table = _within_budget(model, table, threads)
    _load(supports, table)
    for output in range(supports.n_outputs):
        model._budget.attend(output, model._seen)
    if "margins" in supports.columns and "margins" not in table.columns:
        supports["margins"][...] = supports.decide_many(supports.views, threads).T
    if "novelty" in supports.columns:
        _find_novelty(supports)


def adopt(model: KernelLearner, trained: KernelLearner) -> None:
    """Move all that was learned into `model` at once, so that other threads see no half of it."""
    with model._supports.lock:
        trained._supports.lock = model._supports.lock
        for name in ("_supports", "_budget", "_classes", "_calibration"):
            vars(getattr(model, name)).update(vars(getattr(trained, name)))
        model._seen, model._watch = trained._seen, trained._watch


def _load(supports: WorkingSet, table: Table) -> None:
    size = len(table.views)
    columns = {name: values for name, values in table.columns.items() if name in supports.columns}
    columns["key"] = np.arange(size)
    supports.restore({"examples": table.views, "columns": columns, "unit": 1.0, "next_key": size})


def _within_budget(model: KernelLearner, table: Table, threads: int | None) -> Table:
    names, columns = model._supports.linear, table.columns
    weights = np.concatenate([columns[name] for name in names])
    empty = blank(model)._supports
    for _ in range(len(columns["weights"])):
        empty.add_output()
    order = reduction.preference(np.linalg.norm(weights, axis=0), columns["owner"])
    kept = reduction.that_fit(model._budget, empty, table.views, order)
    if len(kept) == len(table.views):
        return table
    gains = reduction.inheritance(model._kernel, empty.bias, table.views, weights, kept, threads)
    table = table.take(kept)
    for name, gain in zip(names, np.split(gains, len(names)), strict=True):
        table.columns[name] += gain
    table.columns.pop("margins", None)
    return table


def _find_novelty(supports: WorkingSet) -> None:
    novelty, diagonal = supports["novelty"], supports["diagonal"]
    for slot in range(supports.size):
        novelty[slot] = _novelty(diagonal, supports.row_of(slot), slot)
