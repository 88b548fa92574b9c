"""Bringing many supports into a budget at once.

Evicting them one by one, as a stream does, loses far more here, because no later example repairs
the margins. So the supports to keep are drawn first. They then take on the weights that best
replace the others' part in the scores of all the supports, in the least-squares sense.
"""

from __future__ import annotations

import numpy as np

from online_tk.engines.machine.snapshot import Snapshot
from online_tk.engines.machine.supports import Example, Supports, weighted_scores
from online_tk.engines.machine.working_set import WorkingSet
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks

MAX_HEIRS = 4000  # The supports whose weights are fitted. Their normal equations take 128 MB.
_POINTS_PER_HEIR = 20
_RIDGE = 1e-3
_CHUNK = 1000


def within_budget(snapshot: Snapshot, like: WorkingSet, threads: int | None) -> Snapshot:
    """The snapshot, cut down to the budget of a working set."""
    weights = np.concatenate(snapshot.state.coefficients())
    order = _preference(np.linalg.norm(weights, axis=0), snapshot.state.owners)
    kept = _that_fit(snapshot, like, order)
    if len(kept) == len(order):
        return snapshot
    gains = _inheritance(like, snapshot.views, weights, kept, threads)
    snapshot = snapshot.take(kept)
    n_outputs = len(snapshot.state.weights)
    snapshot.state.weights[...] += gains[:n_outputs]
    snapshot.state.current[...] += gains[n_outputs:]
    return snapshot


def _preference(strengths: Floats, owners: Ints) -> Ints:
    """An order to keep supports in: classes in proportion, the stronger of each more likely first.

    The very strongest are often outliers, so they alone would stand in badly for the rest.
    """
    draws = np.random.default_rng(0).exponential(size=len(owners)) / np.maximum(strengths, 1e-300)
    order = np.argsort(draws, kind="stable")
    turns = np.empty(len(owners))
    for owner in np.unique(owners):
        members = np.flatnonzero(owners[order] == owner)
        turns[members] = np.arange(len(members)) / len(members)
    return order[np.argsort(turns, kind="stable")]


def _that_fit(snapshot: Snapshot, like: WorkingSet, order: Ints) -> Ints:
    """The first supports in this order that the budget has room for."""
    budget = like.budget
    if budget.limit is None or budget.max_size:
        return order[: budget.max_size]
    trial = Supports(like.kernel, len(snapshot.state.weights), like.bias, like.extras)
    kept = []
    for number in order.tolist():
        before = budget.usage(trial)
        slot = trial.append(snapshot.examples[number])
        if budget.usage(trial) <= budget.limit:
            kept.append(number)
        elif 2 * before > budget.limit:
            break
        else:  # One huge tree must not shut out all the rest.
            trial.remove(slot)
    return np.array(kept, np.int64)


def _inheritance(
    like: Supports, views: list[View], weights: Floats, kept: Ints, threads: int | None
) -> Floats:
    """What to add to the weights of the supports that are kept, in place of all the others."""
    from scipy.linalg import blas, cho_factor, cho_solve

    heirs = kept[:MAX_HEIRS]
    gains = np.zeros((len(weights), len(kept)))
    if not len(heirs):
        return gains
    lost = weights.copy()
    lost[:, kept] = 0.0
    others = np.random.default_rng(0).permutation(np.setdiff1d(np.arange(len(views)), heirs))
    points = [views[i] for i in [*heirs, *others[: _POINTS_PER_HEIR * len(heirs) + _CHUNK]]]
    wanted = weighted_scores(like.kernel, like.bias, views, lost, points, threads)

    basis = Supports(like.kernel, bias=like.bias)
    for view in points[: len(heirs)]:
        basis.append(Example(view))
    normal = np.zeros((len(heirs), len(heirs)), order="F")
    moments = np.zeros((len(weights), len(heirs)))
    for start in range(0, len(points), _CHUNK):
        chunk = points[start : start + _CHUNK]
        design = np.array(map_chunks(lambda part: list(map(basis.row, part)), chunk, threads))
        normal = blas.dsyrk(1.0, design.T, beta=1.0, c=normal, overwrite_c=True)
        moments += wanted[:, start : start + _CHUNK] @ design
    # The ridge makes equal supports, and an indefinite kernel, harmless.
    diagonal = np.einsum("ii->i", normal)
    diagonal += np.where(diagonal > 0.0, _RIDGE * diagonal / len(points), 1.0)
    gains[:, : len(heirs)] = cho_solve(cho_factor(normal, overwrite_a=True), moments.T).T
    return gains
