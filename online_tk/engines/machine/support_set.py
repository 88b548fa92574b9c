"""The public face of a set of weighted examples."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from online_tk.engines.machine.supports import Example, Supports, restore, saved
from online_tk.kernels.base import Kernel, check_kernel
from online_tk.kernels.views import trees_in
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_count

MAX_WEIGHT = 1e30


class SupportView:
    """A support set that can be read but not changed, such as a learner's `support`."""

    def __init__(
        self,
        supports: Callable[[], Supports],
        lock: threading.RLock,
        view: Callable[[Any], Any] | None = None,
    ) -> None:
        self._view = view or supports().kernel.view
        self._supports = supports  # A function, because training may replace them.
        self._lock = lock

    @property
    def kernel(self) -> Kernel:
        """The kernel that compares examples."""
        return self._supports().kernel

    @property
    def n_outputs(self) -> int:
        """The number of weights that each support has."""
        return self._supports().n_outputs

    @property
    def n_nodes(self) -> int:
        """The number of distinct subtrees in the DAG."""
        with self._lock:
            return self._supports().index.n_nodes

    @property
    def nbytes(self) -> int:
        """About the memory held by the examples, their weights and the index."""
        with self._lock:
            return self._supports().nbytes

    def __len__(self) -> int:
        return self._supports().size

    def __iter__(self) -> Iterator[int]:
        """The supports' keys, in the order of `row`."""
        with self._lock:
            return iter(self._supports().used.keys.tolist())

    def weights(self, key: int) -> Floats:
        """A copy of one support's weights."""
        with self._lock:
            supports = self._supports()
            return supports.state.weights[:, self._slot(key)] / supports.unit

    def score(self, x: Any) -> Floats:
        """Σ weight · K(x, support) over all supports, for each output."""
        view = self._view(x)
        with self._lock:
            return self._supports().score(view)

    def row(self, x: Any) -> Floats:
        """K(x, support) for each support. After `score(x)` it needs no second pass."""
        view = self._view(x)
        with self._lock:
            supports = self._supports()
            return supports.index.row(supports.probe(view))

    def draw(self) -> str:
        """The DAG as text, with each shared subtree written once. It shows the 12 oldest supports.

        Where a support has several trees, the first is drawn. In a notebook, a set of at most 12
        shows as SVG.
        """
        from online_tk.trees.drawing import dag_text

        with self._lock:
            trees, names = named_trees(self._supports())
        return dag_text(trees, names=names).plain

    def _repr_svg_(self) -> str | None:
        from online_tk.trees.drawing import MAX_TREES, dag_svg

        with self._lock:
            trees, names = named_trees(self._supports())
        return dag_svg(trees, names=names) if 0 < len(trees) <= MAX_TREES else None

    def _slot(self, key: int) -> int:
        if not isinstance(key, (int, np.integer)) or key not in self._supports().slots:
            raise InputError(f"no support has the key {brief(key)}")
        return self._supports().slots[int(key)]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} supports, {self.n_nodes:,} DAG nodes>"


class SupportSet(SupportView):
    """Weighted examples under a kernel: the function f(x) = Σ weight · K(x, support).

    Under a tree kernel each distinct subtree of the supports is stored once, and `score` is one
    pass over those that can match, however many outputs there are. Calls from several threads take
    turns.

    Parameters
    ----------
    kernel
        Any kernel or expression of kernels.
    n_outputs
        How many weights each support has, and how many scores an example gets.

    Examples
    --------
    >>> import online_tk as tk
    >>> support = tk.SupportSet(tk.kernels.SST(lam=1, normalize=False))
    >>> cat = support.add("(S (NP (D a) (N cat)) (V sleeps))", [1.0])
    >>> dog = support.add("(S (NP (D a) (N dog)) (V sleeps))", [-0.5])
    >>> len(support), support.n_nodes
    (2, 12)
    >>> support.score("(S (NP (D a) (N cat)) (V sleeps))")
    array([12.])
    >>> support.remove(dog)
    >>> support.n_nodes
    8
    """

    def __init__(self, kernel: Kernel, *, n_outputs: int = 1) -> None:
        self._hold(Supports(check_kernel(kernel), check_count("n_outputs", n_outputs)))

    def _hold(self, supports: Supports) -> None:
        super().__init__(lambda: supports, threading.RLock())

    def add(self, x: Any, weights: Iterable[float]) -> int:
        """Add an example with one weight for each output. Give a new key, even for an equal one."""
        view = self._view(x)
        values = self._checked(weights)
        with self._lock:
            supports = self._supports()
            slot = supports.append(Example(view))
            supports.add_weights(slot, values)
            return supports.state.keys.item(slot)

    def update(self, key: int, changes: Iterable[float]) -> None:
        """Add to a support's weights."""
        values = self._checked(changes)
        with self._lock:
            self._supports().add_weights(self._slot(key), values)

    def remove(self, key: int) -> None:
        """Take a support out, and free what only it used."""
        with self._lock:
            self._supports().remove(self._slot(key))

    def _checked(self, weights: Any) -> Floats:
        try:
            values = np.array(list(weights), dtype=float)
            if values.shape == (self.n_outputs,) and (np.abs(values) <= MAX_WEIGHT).all():
                return values
        except (TypeError, ValueError, OverflowError):
            pass
        raise InputError(
            f"expected a list of {self.n_outputs} weight(s), each a number within ±{MAX_WEIGHT:g}, "
            f"found {brief(weights)}"
        )

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"kernel": self.kernel, "supports": saved(self._supports())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(Supports(state["kernel"]))
        own = state["supports"]
        restore(own, self._supports(), len(own["columns"]["weights"]))


def named_trees(supports: Supports) -> tuple[list[Tree], list[str]]:
    """The first tree of each support that has one, oldest first, and a name with its key."""
    firsts = [
        (key, next(trees_in(supports.examples[slot].view), None))
        for key, slot in sorted(supports.slots.items())
    ]
    named = [(key, tree) for key, tree in firsts if tree is not None]
    return [tree for _, tree in named], [f"support {key}" for key, _ in named]
