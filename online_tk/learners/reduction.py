"""Bringing many supports into a budget at once.

Evicting them one by one, as a stream does, loses far more here, because no later example repairs
the margins. So the supports to keep are drawn first. They then take on the weights that best
replace the others' part in the scores of all the supports, in the least-squares sense.
"""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import View
from online_tk.machine.budget import Budget
from online_tk.machine.store import Store
from online_tk.machine.working_set import WorkingSet
from online_tk.threads import map_chunks

MAX_HEIRS = 4000  # The supports whose weights are fitted. Their normal equations take 128 MB.
_POINTS_PER_HEIR = 20
_RIDGE = 1e-3
_CHUNK = 1000


def preference(strengths: Floats, owners: Ints) -> Ints:
    """An order to keep supports in: classes in proportion, the stronger of each more likely first.

    The very strongest are often outliers, so they alone would stand in badly for the rest.
    """
    draws = np.random.default_rng(0).exponential(size=len(owners)) / np.maximum(strengths, 1e-300)
    order, turns = np.argsort(draws, kind="stable"), np.empty(len(owners))
    for owner in np.unique(owners):
        members = np.flatnonzero(owners[order] == owner)
        turns[members] = np.arange(len(members)) / len(members)
    return order[np.argsort(turns, kind="stable")]


def that_fit(budget: Budget, empty: WorkingSet, views: list[View], order: Ints) -> Ints:
    """The first supports in this order that the budget has room for. `empty` is used up."""
    assert budget.limit is not None
    if budget.unit == "examples":
        return order[: budget.limit]
    kept = []
    for number in order.tolist():
        before = budget.usage(empty)
        slot = Store.append(empty, views[number])
        if budget.usage(empty) <= budget.limit:
            kept.append(number)
        elif 2 * before > budget.limit:
            break
        else:  # One huge tree must not shut out all the rest.
            Store.remove(empty, slot)
    return np.array(kept, np.int64)


def weighted_scores(
    kernel: Kernel,
    bias: float,
    supports: list[View],
    weights: Floats,
    at: list[View],
    threads: int | None,
) -> Floats:
    """Σ weight · (K(x, support) + bias), with a row for each output and a column for each x."""
    slots = np.flatnonzero(weights.any(axis=0))
    if not len(slots):
        return np.zeros((len(weights), len(at)))
    store = Store(kernel, len(weights))
    for slot in slots.tolist():
        store.append(supports[slot])
    store["weights"][...] = weights[:, slots]
    return np.ascontiguousarray((store.score_many(at, threads) + bias * weights.sum(axis=1)).T)


def inheritance(
    kernel: Kernel, bias: float, views: list[View], weights: Floats, kept: Ints, threads: int | None
) -> Floats:
    """What to add to the weights of the supports that are kept, in place of all the others."""
    from scipy.linalg import blas, cho_factor, cho_solve

    heirs, gains = kept[:MAX_HEIRS], np.zeros((len(weights), len(kept)))
    if not len(heirs):
        return gains
    lost = weights.copy()
    lost[:, kept] = 0.0
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(views)), heirs))
    points = [views[i] for i in [*heirs, *others[: _POINTS_PER_HEIR * len(heirs) + _CHUNK]]]
    wanted = weighted_scores(kernel, bias, views, lost, points, threads)

    index = kernel._index()
    for view in points[: len(heirs)]:
        index.append(index.probe(view))
    normal = np.zeros((len(heirs), len(heirs)), order="F")
    moments = np.zeros((len(weights), len(heirs)))
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        rows = map_chunks(lambda part: [index.row(index.probe(v)) for v in part], chunk, threads)
        design = np.array(rows) + bias
        normal = blas.dsyrk(1.0, design.T, beta=1.0, c=normal, overwrite_c=True)
        moments += wanted[:, start : start + _CHUNK] @ design
    # The ridge makes equal supports, and an indefinite kernel, harmless.
    diagonal = np.einsum("ii->i", normal)
    diagonal += np.where(diagonal > 0.0, _RIDGE * diagonal / len(points), 1.0)
    gains[:, : len(heirs)] = cho_solve(cho_factor(normal, overwrite_a=True), moments.T).T
    return gains
