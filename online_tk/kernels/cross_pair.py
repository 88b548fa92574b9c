"""The cross-pair kernel, which compares how two hypotheses are rewritten from their texts."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from online_tk.features.fields import tree_field
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Index, PackedIndex, Probe, View
from online_tk.kernels.indexes.cross_pair_search import (
    MAX_PLACEHOLDERS,
    PRODUCTION,
    SIDE,
    Query,
    kernel_row,
)
from online_tk.trees.layout import Layout
from online_tk.trees.structures import check_stop_words, placeholder_numbers
from online_tk.trees.tree import Tree
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError, brief, check_count, check_number

MAX_NODES = 1000


class CrossPair(Kernel):
    """Zanzotto and Moschitti's kernel between two pairs of a text and a hypothesis.

    Within each pair the shared words get numbered placeholders, which climb to the phrases they
    head (`structures.placeholders` shows them). The value is the maximum, over the one-to-one ways
    to match the two pairs' placeholders, of SST(T′, T″) + SST(H′, H″). So pairs are alike when
    their words move alike, whatever the words are. It is not positive semi-definite.

    The maximum is exact. With k placeholders a side the search meets at most Σⱼ C(k, j)² · j!
    ways, which is 13,327 for six, and a bound cuts off nearly all of them.

    Parameters
    ----------
    lam
        SST's decay.
    max_placeholders
        How many shared words of a pair are numbered, at most 7. Those that head the highest
        phrases of the hypothesis come first, and the rest stay plain words.
    stop_words
        Words that get no placeholder. The default is a short English list.
    normalize
        Normalise each of the two SSTs and halve their sum, so that a long text does not drown
        its hypothesis.
    on
        The fields of the text and the hypothesis, each a tree of at most 1,000 nodes. An example
        can also be the pair of trees itself.

    References
    ----------
    Zanzotto and Moschitti (2006). Automatic learning of textual entailments with cross-pair
    similarities. COLING-ACL.

    Examples
    --------
    >>> clause = "(S (NP (N {})) (VP (V {}) (NP (N {}))))".format
    >>> rule = clause("Ann", "bought", "Acme"), clause("Ann", "owns", "Acme")
    >>> same = clause("Bob", "bought", "Bolt"), clause("Bob", "owns", "Bolt")
    >>> swapped = clause("Bob", "bought", "Bolt"), clause("Bolt", "owns", "Bob")
    >>> CrossPair().gram([rule], [same, swapped]).round(2)
    array([[0.68, 0.48]])
    """

    def __init__(
        self,
        lam: float = 0.4,
        *,
        max_placeholders: int = 6,
        stop_words: Iterable[str] | None = None,
        normalize: bool = True,
        on: tuple[Hashable, Hashable] = ("text", "hypothesis"),
    ) -> None:
        self.lam = check_number("lam", lam, at_least=1e-100, at_most=1)  # 1 / K(x, x) must fit.
        self.max_placeholders = check_count(
            "max_placeholders", max_placeholders, at_least=0, at_most=MAX_PLACEHOLDERS
        )
        self.stop_set = check_stop_words(stop_words)
        self.stop_words = None if stop_words is None else tuple(sorted(self.stop_set))
        self.normalize = normalize
        names = tuple(on) if isinstance(on, (tuple, list)) else ()
        if len(names) != 2 or not all(isinstance(n, Hashable) and n is not None for n in names):
            raise InputError(f"on must name the text's and the hypothesis's field, not {brief(on)}")
        self.on = names

    def view(self, x: Any) -> View:
        if isinstance(x, (tuple, list)) and len(x) == 2:
            x = dict(zip(self.on, x, strict=True))
        if not isinstance(x, Mapping):
            raise InputError(f"expected a dict or a pair of trees, found {brief(x)}")
        trees = tuple(tree_field(x, name) for name in self.on)
        for name, tree in zip(self.on, trees, strict=True):
            if tree is not None and len(tree) > MAX_NODES:
                raise InputError(
                    f"field {brief(name)} has {len(tree):,} nodes, "
                    f"and the cross-pair kernel takes at most {MAX_NODES:,}"
                )
        return None if None in trees else trees

    def is_view(self, view: Any) -> bool:
        match view:
            case (Tree() as text, Tree() as hypothesis):
                return max(len(text), len(hypothesis)) <= MAX_NODES
        return view is None

    def raw_index(self) -> Index:
        return _CrossPairIndex(self)

    def new_index(self) -> Index:
        return self.raw_index()  # It normalises each tree by itself, inside the maximum.


class _Encoded(NamedTuple):
    query: Query
    productions: list[Hashable]  # What each of the query's groups stands for.


class _CrossPairIndex(PackedIndex):
    """Pair by pair: the best match differs for each support, so they can share no sums.

    A support's items are its nodes, and its labels their productions.
    """

    def __init__(self, kernel: CrossPair) -> None:
        super().__init__(np.zeros((0, 5), np.int32))
        self._kernel = kernel
        self._scales = np.zeros((0, 2))

    def probe(self, view: tuple[Tree, Tree] | None) -> Probe:
        encoded = _encode(view, self._kernel)
        norms = [_self_kernel(encoded, side, self._kernel.lam) for side in (0, 1)]
        if not math.isfinite(sum(norms)):
            raise InputError("the kernel's value is too large for a float: lower lam")
        if not self._kernel.normalize:
            return Probe(sum(norms), encoded)
        encoded.query.scales[:] = [math.sqrt(0.5 / norm) if norm else 0.0 for norm in norms]
        return Probe(sum(0.5 for norm in norms if norm), encoded)

    def against(self, x: _Encoded, items: Ints, starts: Ints) -> Floats:
        groups = np.full(self.vocabulary.limit + len(x.productions) + 1, -1, np.int32)
        groups[self.vocabulary.number(x.productions)[0]] = range(len(x.productions))
        row = np.zeros(self.size)
        kernel_row(x.query, groups, items, starts, self._scales, self._kernel.lam, row)
        return row

    def append(self, probe: Probe) -> None:
        super().append(probe)
        query, productions = probe.data
        numbers = np.array([*self.vocabulary.acquire(productions), -1])
        nodes = query.nodes.copy()
        nodes[:, PRODUCTION] = numbers[nodes[:, PRODUCTION]]
        self.store(productions, nodes)
        self._scales = with_room(self._scales, self.size)
        self._scales[self.size - 1] = query.scales

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self._scales[slot] = self._scales[self.size]


def _encode(view: tuple[Tree, Tree] | None, kernel: CrossPair) -> _Encoded:
    """Lay a pair's nodes out as the search reads them, with scales of 1."""
    groups: dict[Hashable, int] = {}
    rows: list[tuple[int, ...]] = []
    if view is not None:
        layouts = Layout(view[0]), Layout(view[1])
        both = placeholder_numbers(*layouts, kernel.max_placeholders, kernel.stop_set)
        for side, (layout, numbers) in enumerate(zip(layouts, both, strict=True)):
            names = [(label, n > 0) for label, n in zip(layout.labels, numbers, strict=True)]
            order = [0]
            for node in order:
                order.extend(reversed(list(layout.children(node))))
            row_of = {node: len(rows) + i for i, node in enumerate(reversed(order))}
            for node in reversed(order):
                group, first = -1, 0
                if layout.arities[node]:
                    production = (side, names[node], *(names[n] for n in layout.children(node)))
                    group, first = groups.setdefault(production, len(groups)), row_of[node + 1]
                rows.append((group, numbers[node] - 1, first, layout.arities[node], side))

    nodes = np.array(rows, np.int32).reshape(-1, 5)
    inner = np.flatnonzero(nodes[:, PRODUCTION] >= 0)
    members = inner[np.argsort(nodes[inner, PRODUCTION], kind="stable")]
    starts = np.searchsorted(nodes[members, PRODUCTION], np.arange(len(groups) + 1))
    ranks = np.zeros(len(nodes), np.int64)
    ranks[members] = np.arange(len(members)) - starts[nodes[members, PRODUCTION]]
    return _Encoded(Query(nodes, members, starts, ranks, np.ones(2)), list(groups))


def _self_kernel(encoded: _Encoded, side: int, lam: float) -> float:
    """SST of one tree with itself. No other match can beat matching each placeholder to itself."""
    nodes = encoded.query.nodes
    groups = np.full(len(encoded.productions) + 1, -1, np.int32)
    own = nodes[nodes[:, SIDE] == side, PRODUCTION]
    groups[own] = own
    value = np.zeros(1)
    kernel_row(encoded.query, groups, nodes, np.array([0, len(nodes)]), np.ones((1, 2)), lam, value)
    return float(value[0])
