"""Keeping a working set within a budget."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import compiled, reduction
from online_tk.errors import InputError, brief, check_count
from online_tk.support import projection
from online_tk.support.row_cache import CACHE_BYTES, RowCache, Singles
from online_tk.support.working_set import WorkingSet

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
UNITS = ("examples", "nodes", "bytes")

# A class keeps at least this part of an equal share of the supports.
_PROTECTED_SHARE = 0.25
# What a DAG node takes with its part of the tables, the pool and the vocabulary, weights aside.
_NODE_BYTES = 300


class Budget:
    """A limit on the supports, and the policy that picks which of them goes."""

    def __init__(self, limit: int | None, unit: str, policy: str, seed: int | None) -> None:
        self.limit = None if limit is None else check_count("budget", limit)
        self.unit = _one_of("budget_unit", unit, UNITS)
        self.policy = _one_of("eviction", policy, POLICIES)
        self._rng = np.random.default_rng(
            None if seed is None else check_count("seed", seed, at_least=0)
        )
        self._full_at = self.limit if unit == "examples" else None

    def cache(self) -> RowCache:
        """A row cache of a size that suits the budget."""
        if self.limit and self.unit == "examples":
            return RowCache(CACHE_BYTES, self.limit + 1)
        return RowCache()

    def attach(self, supports: WorkingSet) -> None:
        if self.limit and self.policy == "projection":
            supports.keeps_rows = True
            # An estimate of the part of ‖φ(x)‖² that the other supports cannot stand in for.
            supports.define("novelty", default=1.0)

    def is_closed(self, supports: WorkingSet) -> bool:
        """Whether learning has to stop."""
        return self.policy == "stop" and supports.size >= (self._full_at or np.inf)

    def notice(self, supports: WorkingSet, row: Singles) -> None:
        """Take note of a new last support, with this row."""
        if "novelty" in supports.columns:
            _lower_novelty(supports["novelty"], supports["diagonal"], row)

    def usage(self, supports: WorkingSet) -> int:
        if self.unit == "examples":
            return supports.size
        if self.unit == "nodes":
            # A support with no nodes of its own still takes room.
            return max(supports.index.n_nodes, supports.size)
        n_outputs = supports.n_outputs
        numbers = sum(n_outputs if c.ndim == 2 else 1 for c in supports.columns.values())
        nodes = supports.index.n_nodes * (_NODE_BYTES + 16 * n_outputs)
        return nodes + 2 * supports.view_bytes + supports.size * (100 + 12 * numbers)

    def enforce(self, supports: WorkingSet) -> None:
        while self.limit and supports.size and self.usage(supports) > self.limit:
            if self.policy == "projection":
                self._project(supports)
            elif self.policy == "stop":
                supports.drop(int(supports["key"].argmax()))
                self._full_at = supports.size
            else:
                supports.drop(_cheapest(self._losses(supports), supports["owner"]))

    def _losses(self, supports: WorkingSet) -> Floats:
        if self.policy == "oldest":
            return supports["arrived"].astype(float)
        if self.policy == "random":
            return self._rng.random(supports.size)
        return _strengths(supports.columns["weights"], supports.n_outputs, supports["diagonal"])

    def _project(self, supports: WorkingSet) -> None:
        """Evict the support whose weight, times what projection leaves of it, is least."""
        slot = _cheapest(self._losses(supports) * supports["novelty"], supports["owner"])
        projection.absorb(supports, projection.project(supports, slot))

    def state(self) -> dict[str, Any]:
        random = self._rng.bit_generator.state if self.policy == "random" else None
        return {"random": random, "full_at": self._full_at}

    def restore(self, state: dict[str, Any]) -> None:
        self._full_at = state["full_at"]
        if state["random"] is not None:
            self._rng.bit_generator.state = state["random"]


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")
    return value


@reduction
def _strengths(weights: Floats, n_outputs: int, diagonal: Floats) -> Floats:
    """The squared norm of each support's part in the function."""
    strengths = np.zeros(len(diagonal))
    for output in range(n_outputs):
        for slot in range(len(diagonal)):
            strengths[slot] += weights[output, slot] ** 2 * diagonal[slot]
    return strengths


@compiled
def _cheapest(losses: Floats, owners: Ints) -> int:
    """The slot with the least loss, sparing small classes unless there is no other choice."""
    top = 0
    for owner in owners:
        top = max(top, owner + 1)
    members, n_classes = np.zeros(top + 1, np.int64), 0
    for owner in owners:
        n_classes += members[owner + 1] == 0
        members[owner + 1] += 1
    protected = max(1.0, _PROTECTED_SHARE * len(owners) / n_classes)
    best = cheapest = -1
    for slot in range(len(losses)):
        if cheapest < 0 or losses[slot] < losses[cheapest]:
            cheapest = slot
        if (best < 0 or losses[slot] < losses[best]) and members[owners[slot] + 1] > protected:
            best = slot
    return best if best >= 0 else cheapest


@compiled
def _lower_novelty(novelty: Floats, diagonal: Floats, row: Singles) -> None:
    """No support is more novel than what is left of it beside its nearest neighbour."""
    new = len(row) - 1
    for slot in range(new):
        product = diagonal[slot] * diagonal[new]
        if product > 0.0:
            left = max(1.0 - np.float64(row[slot]) ** 2 / product, 0.0)
            novelty[slot], novelty[new] = min(novelty[slot], left), min(novelty[new], left)
