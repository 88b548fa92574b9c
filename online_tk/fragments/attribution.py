"""Splitting an example's scores over the terms of the kernel, its nodes and its fragments."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from online_tk.arrays import Floats
from online_tk.errors import InputError
from online_tk.fragments.explanation import Explanation, SimilarSupport, TermShare
from online_tk.fragments.factors import has_fragments
from online_tk.fragments.forest import flatten
from online_tk.fragments.matching import Matcher
from online_tk.fragments.mining import Miner, Weighted
from online_tk.fragments.parts import Part, parts_of
from online_tk.fragments.space import FragmentSpace
from online_tk.kernels.base import Term, terms_of
from online_tk.kernels.indexes.base import View
from online_tk.kernels.tree import TreeKernel
from online_tk.machine.pictures import trees_in
from online_tk.machine.working_set import WorkingSet
from online_tk.trees.tree import Tree, subtree_at

# The split scores every distinct subtree. These limit their nodes, and their pairs of nodes with
# one label.
MAX_VISITS = 20_000_000
MAX_PAIRS = 2_000_000_000
_ROUNDING = 1e-13


def explain(
    supports: WorkingSet, view: View, labels: list[Any], output: int | None, n: int
) -> Explanation:
    """Explain one output, or else the highest. The caller holds the lock."""
    scores, bias = supports.score(view), supports.intercepts()
    if not labels:
        return Explanation(None, {}, {}, [], [])
    scores = scores + bias
    output = int(scores.argmax()) if output is None else output
    weights = supports.weights[output]
    terms = [
        _term_share(part, term, supports.unit, labels, weights, n)
        for part, term in zip(parts_of(supports), terms_of(supports.kernel, view), strict=True)
    ]
    row = supports.index.row(supports.probe(view))
    similar = [
        SimilarSupport(
            supports.state.keys.item(slot),
            next(trees_in(supports.examples[slot].view), None),
            labels[owner] if (owner := supports.state.owners.item(slot)) >= 0 else None,
            row.item(slot),
            row.item(slot) * weights.item(slot),
        )
        for slot in np.argsort(-row, kind="stable")[:n].tolist()
        if row[slot] > 0.0
    ]
    return Explanation(
        labels[output], by_label(labels, scores), by_label(labels, bias), terms, similar
    )


def _term_share(
    part: Part, term: Term, unit: float, labels: list[Any], weights: Floats, n: int
) -> TermShare:
    raw, scale = part.raw, term.scale
    probe = raw.probe(term.view)
    if part.kernel.normalize:
        scale *= 1.0 / math.sqrt(probe.diagonal) if probe.diagonal > 0.0 else 0.0
    factor = part.weight * scale / unit
    share = TermShare(
        part.kernel, part.weight, by_label(labels, factor * raw.score(probe)), None, {}, [], []
    )
    tree = term.view
    if not (isinstance(part.kernel, TreeKernel) and isinstance(tree, Tree)):
        return share
    shares = factor * node_shares(tree, lambda subtree: raw.score(raw.probe(subtree)))
    share = share._replace(tree=tree, shares=by_label(labels, shares))
    if not (n and has_fragments(part.kernel)):
        return share
    positive, negative = _contributions(part, part.weight * weights, tree, scale, n)
    return share._replace(fragments_for=positive, fragments_against=negative)


def _contributions(
    part: Part, weights: Floats, tree: Tree, scale: float, n: int
) -> tuple[list[Weighted], list[Weighted]]:
    """The highest and lowest w_f · φ_f(tree) · scale. The tree is mined as a second column."""
    trees, coefficients = part.weighted_trees(weights[:, np.newaxis])
    columns = np.pad(coefficients, (0, 1))
    columns[-1, 1] = scale
    miner = Miner(part.kernel, [*trees, tree], columns)
    return miner.highest_products(n), miner.highest_products(n, -1.0)


def explain_linear(
    space: FragmentSpace,
    weights: Floats,
    bias: Floats,
    view: View,
    labels: list[Any],
    output: int | None,
    n: int,
) -> Explanation:
    """The same for a model that has a row of weights for each column of a space."""
    columns, values = space.coordinates(view)
    if not labels:
        return Explanation(None, {}, {}, [], [])
    added = values[:, np.newaxis] * weights[columns]
    scores = added.sum(axis=0) + bias
    output = int(scores.argmax()) if output is None else output
    terms = []
    for position, term in enumerate(terms_of(space.kernel, view)):
        start, stop = space.starts[position : position + 2]
        own = (start <= columns) & (columns < stop)
        total = by_label(labels, added[own].sum(axis=0))
        terms.append(TermShare(term.kernel, term.weight, total, None, {}, [], []))
        if (part := space.terms[position]) is None or not isinstance(tree := term.view, Tree):
            continue
        factor = math.sqrt(term.weight) * term.scale * part.scale(tree)
        shares = factor * node_shares(tree, partial(_matched_score, part.matcher, weights[start:]))
        fragments = map(space.fragments[position].__getitem__, (columns[own] - start).tolist())
        pairs = sorted(zip(fragments, added[own, output].tolist(), strict=True), key=itemgetter(1))
        terms[-1] = terms[-1]._replace(
            tree=tree,
            shares=by_label(labels, shares),
            fragments_for=[pair for pair in pairs[::-1][:n] if pair[1] > 0.0],
            fragments_against=[pair for pair in pairs[:n] if pair[1] < 0.0],
        )
    return Explanation(labels[output], by_label(labels, scores), by_label(labels, bias), terms, [])


def _matched_score(matcher: Matcher, weights: Floats, tree: Tree) -> Floats:
    columns, values = matcher.match(tree)
    return values @ weights[columns]


def node_shares(tree: Tree, score: Callable[[Tree], Floats]) -> Floats:
    """Each node's part in an unnormalised score, with a row for each output.

    The score is a sum over nodes of terms that depend on the node's subtree alone. So a node's term
    is its subtree's score less those of its children's.
    """
    forest = flatten([tree])
    nodes, places = np.unique(forest.subtrees(), return_inverse=True)
    sizes = forest.stop[nodes] - nodes
    alike = (np.bincount(forest.label[nodes]) ** 2).sum() / len(tree) ** 2
    if sizes.sum() > MAX_VISITS or alike * (sizes**2).sum() > MAX_PAIRS:
        raise InputError(
            f"the tree is too deep to explain: its subtrees have over {MAX_VISITS:,} nodes in all, "
            f"or over {MAX_PAIRS:,} pairs of nodes with one label"
        )
    subtrees = map(partial(subtree_at, tree), nodes.tolist(), sizes.tolist())
    totals = np.array([score(subtree) for subtree in subtrees])[places]
    shares = totals.copy()
    np.subtract.at(shares, forest.parent[1:], totals[1:])
    shares[np.abs(shares) <= _ROUNDING * np.abs(totals)] = 0.0
    return shares.T


def by_label(labels: list[Any], values: Floats) -> dict[Any, Any]:
    return dict(zip(labels, values.tolist(), strict=True))
