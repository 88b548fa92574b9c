"""A limit on the supports, and how much of it they use."""

from __future__ import annotations

from online_tk.engines.machine.row_cache import CACHE_BYTES
from online_tk.engines.machine.supports import Supports
from online_tk.utils.errors import InputError, brief, check_count

POLICIES = ("projection", "weakest", "oldest", "random", "stop")
UNITS = ("examples", "nodes", "bytes")

# What a DAG node takes with its part of the tables, the pool and the vocabulary, weights aside.
_NODE_BYTES = 210


class Budget:
    """At most `limit` of a `unit`, kept by a `policy` of eviction. None is no limit."""

    def __init__(self, limit: int | None, unit: str, policy: str) -> None:
        self.limit = None if limit is None else check_count("budget", limit)
        self.unit = _one_of("budget_unit", unit, UNITS)
        self.policy = _one_of("eviction", policy, POLICIES)
        self.projects = limit is not None and policy == "projection"
        self.max_size = self.limit if unit == "examples" else None

    def usage(self, supports: Supports) -> int:
        """Bytes are reckoned from counts, since the arrays' spare room differs after a load."""
        if self.unit == "examples":
            return supports.size
        if self.unit == "nodes":
            # A support with no nodes of its own still takes room.
            return max(supports.index.n_nodes, supports.size)
        extras = supports.extras
        per_output = 2 + extras.current + 2 * extras.duals + extras.margins
        numbers = 4 + self.projects + extras.margins + per_output * supports.n_outputs
        nodes = supports.index.n_nodes * (_NODE_BYTES + 8 * supports.n_outputs)
        rows = min(5 * supports.size**2, CACHE_BYTES) if self.projects or extras.margins else 0
        return nodes + rows + 2 * supports.example_bytes + supports.size * (100 + 12 * numbers)

    def is_exceeded(self, supports: Supports) -> bool:
        if self.max_size:
            return supports.size > self.max_size
        return self.limit is not None and supports.size > 0 and self.usage(supports) > self.limit


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {brief(value)}")
    return value
