"""Supports outside any index: adding them up, merging outputs, and bringing them into a budget.

References
----------
McDonald, Hall and Mann, 2010. Distributed training strategies for the structured perceptron.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from online_tk.engines.base import Part
from online_tk.engines.coding import NO_CLASS
from online_tk.engines.machine.rules.base import Rule
from online_tk.engines.machine.rules.svm import SvmRule
from online_tk.engines.machine.state import Extras, State, new_state
from online_tk.engines.machine.supports import Example, Supports, weighted_scores
from online_tk.engines.machine.working_set import WorkingSet
from online_tk.kernels.indexes.base import View
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.threads import map_chunks

MAX_HEIRS = 4000  # The supports whose weights are fitted. Their normal equations take 128 MB.
_POINTS_PER_HEIR = 20
_RIDGE = 1e-3
_CHUNK = 1000


class Snapshot(NamedTuple):
    """Examples and their state, in true units. The keys, diagonal and novelty are not used."""

    examples: list[Example]
    state: State
    has_margins: bool = False  # Whether `state.margins` fits the weights.

    @property
    def views(self) -> list[View]:
        return [example.view for example in self.examples]

    def take(self, slots: Ints) -> Snapshot:
        examples = [self.examples[slot] for slot in slots.tolist()]
        return Snapshot(examples, self.state.take(slots))

    def join(self, other: Snapshot) -> Snapshot:
        return Snapshot(self.examples + other.examples, self.state.join(other.state))


def svm_snapshot(examples: list[Example], owners: Ints, costs: Floats, duals: Floats) -> Snapshot:
    """The supports of a classifying SVM whose weights are its dual variables."""
    state = new_state(SvmRule.extras, len(duals), len(examples))
    state.weights[...] = duals
    state.duals[...] = duals
    state.targets[...] = targets_of(owners, len(duals))
    state.costs[...] = costs
    state.owners[...] = owners
    state.arrivals[...] = np.arange(len(examples))
    return Snapshot(examples, state)


def targets_of(owners: Ints, n_classes: int) -> Floats:
    """+1 where the row is the example's class, and -1 elsewhere."""
    return np.where(np.arange(n_classes)[:, np.newaxis] == owners, 1.0, -1.0)


def summed(parts: list[Part], rule: Rule[Any, Any], n_outputs: int, seen: int) -> Snapshot:
    """The sum of some machines' functions, each times its factor."""
    snapshots = []
    for part in parts:
        own = part.engine.snapshot()
        examples = [
            example._replace(number=part.number(example.number)) for example in own.examples
        ]
        own = _widened(Snapshot(examples, own.state), rule.extras, part.outputs, n_outputs)
        own.state.arrivals[...] += seen - part.engine.steps
        rule.scale(own.state, part.factor)
        snapshots.append(own)
    return _pooled(functools.reduce(Snapshot.join, snapshots))


def _widened(snapshot: Snapshot, extras: Extras, rows: list[int], n_outputs: int) -> Snapshot:
    """Its supports are negatives for the outputs that it did not have."""
    state = new_state(extras, n_outputs, len(snapshot.examples))
    for new, old in zip(state, snapshot.state, strict=True):
        if old.ndim == 1:
            new[...] = old
        elif len(old):
            new[rows] = old
    state.owners[...] = np.array([*rows, NO_CLASS])[state.owners]
    return Snapshot(snapshot.examples, state)


def _pooled(snapshot: Snapshot) -> Snapshot:
    """Equal supports as one. Its cost is the greatest of theirs, or what its variables need."""
    old = snapshot.state
    targets = map(np.ndarray.tobytes, old.targets.T)
    keys = zip(snapshot.views, old.owners.tolist(), targets, strict=True)
    numbers: dict[object, int] = {}
    groups = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
    pooled = snapshot.take(np.unique(groups, return_index=True)[1])
    new = pooled.state
    for sums, values in (
        (new.weights, old.weights),
        (new.current, old.current),
        (new.duals, old.duals),
    ):
        sums[...] = 0.0
        np.add.at(sums.T, groups, values.T)
    np.maximum.at(new.arrivals, groups, old.arrivals)
    np.maximum.at(new.costs, groups, old.costs)
    np.maximum(new.costs, np.abs(new.duals).max(axis=0, initial=0.0), out=new.costs)
    return pooled


def renumbered(snapshot: Snapshot, extras: Extras, outputs: list[int]) -> Snapshot:
    """Outputs that get one number are merged, and `NO_CLASS` drops one."""
    examples, old, _ = snapshot
    numbers = np.array([*outputs, NO_CLASS])
    new = new_state(extras, numbers.max() + 1, len(examples))
    new.owners[...] = numbers[old.owners]
    new.arrivals[...] = old.arrivals
    new.costs[...] = old.costs
    for output in range(len(new.weights)):
        _merge(old, np.flatnonzero(numbers == output), new, output)
    return Snapshot(examples, new)


def _merge(old: State, rows: np.ndarray, new: State, output: int) -> None:
    """Add some outputs up. Where they had pushed each other's examples away, that is taken back."""
    new.weights[output] = old.weights[rows].sum(axis=0)
    if len(old.current):
        new.current[output] = old.current[rows].sum(axis=0)
    if len(old.duals):
        targets = new.targets[output] = old.targets[rows].max(axis=0)
        agreeing = (old.duals[rows] * (old.targets[rows] == targets)).sum(axis=0)
        new.duals[output] = np.clip(agreeing, -old.costs, old.costs)
        new.weights[output] -= old.duals[rows].sum(axis=0)
        new.weights[output] += new.duals[output]


def within_budget(snapshot: Snapshot, like: WorkingSet, threads: int | None) -> Snapshot:
    """The snapshot, cut down to the budget of a working set.

    Evicting supports one by one, as a stream does, loses far more here, because no later example
    repairs the margins. So those to keep are drawn first. They then take on the weights that best
    replace the others' part in the scores of all the supports, in the least-squares sense.
    """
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
