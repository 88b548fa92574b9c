"""Splitting an example's scores over the terms of a kernel, its nodes, fragments and words."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from online_tk.fragments import hashed
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.explanation import SimilarSupport, TermShare
from online_tk.fragments.forest import flatten
from online_tk.fragments.growth import has_fragments
from online_tk.fragments.matching import Matcher
from online_tk.fragments.mining import Miner, Part, Supports, Weighted, parts_of, summands
from online_tk.fragments.search import PRODUCT
from online_tk.fragments.space import FragmentSpace
from online_tk.kernels.base import Constant, Kernel, Power, Product, Sum, Term
from online_tk.kernels.indexes.algebra import ProductIndex
from online_tk.kernels.tree import TreeKernel
from online_tk.kernels.vector import HashedCosine
from online_tk.kernels.views import trees_in
from online_tk.trees.tree import Tree, preorder, subtrees_at
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError

# The split scores every distinct subtree. These limit their nodes, and their pairs of nodes with
# one label.
MAX_VISITS = 20_000_000
MAX_PAIRS = 2_000_000_000
_ROUNDING = 1e-13
# The search for fragments also finds lone labels, which are not shown. It goes on past this many.
_MAX_LONE_LABELS = 200


def explain_supports(why: Explainer, query: Query, supports: Supports, labels: list[Any]) -> None:
    """Add what a kernel machine gives. Nothing may change it meanwhile."""
    why.add_bias(labels, query.weight * supports.intercepts())
    own = query.weight * why.own(labels) @ supports.weights
    contrast = query.weight * why.contrast(labels) @ supports.weights
    terms = supports.kernel.terms(query.view)
    for position, (part, term) in enumerate(zip(parts_of(supports), terms, strict=True)):
        scale = _scale(part, term)
        factor = query.weight * part.weight * scale / supports.unit
        scores = why.by_label(labels, factor * _raw_score(part, term.view))
        share = TermShare(part.kernel, query.weight * part.weight, scores, None, {}, [], [])
        if isinstance(part.kernel, TreeKernel) and isinstance(tree := term.view, Tree):
            shares = factor * node_shares(tree, partial(_raw_score, part))
            share = share._replace(tree=tree, shares=why.by_label(labels, shares))
            why.sentence.add_to_nodes(tree, why.contrast(labels) @ shares)
            if why.n and has_fragments(part.kernel):
                positive, negative = _contributions(part, own, tree, scale, why.n)
                share = share._replace(fragments_for=positive, fragments_against=negative)
                n = why.n + min(len(set(preorder(tree)[0])), _MAX_LONE_LABELS)
                for pairs in _contributions(part, contrast, tree, scale, n):
                    why.add_fragments(pairs)
        elif _is_split(part.kernel, query):
            _add_to_words(why, query, part, term, contrast)
        elif not isinstance(part.kernel, Constant):
            others = [supports.kernel.terms(view)[position] for view in query.shortened()]
            _add_by_leaving_out(why, part, term, others, contrast)
        why.add_term(_name(query, part.kernel, part.weight, len(terms)), share)
    why.supports = why.supports or _similar(supports, query, labels, own, why.n)


def _scale(part: Part, term: Term) -> float:
    """What the example's norms make of a term's unnormalised value."""
    diagonal = part.raw.probe(term.view).diagonal if part.kernel.normalize else 1.0
    return term.scale / math.sqrt(diagonal) if diagonal > 0.0 else 0.0


def _raw_score(part: Part, view: Any) -> Floats:
    return part.raw.score(part.raw.probe(view))


def _raw_row(part: Part, view: Any) -> Floats:
    return part.raw.row(part.raw.probe(view))


def _name(query: Query, kernel: Kernel, weight: float, n_terms: int) -> str:
    name = f"the constant {weight:g}" if isinstance(kernel, Constant) else repr(kernel)
    if not query.name:
        return name
    return query.name if n_terms == 1 else f"{query.name}: {name}"


def _similar(
    supports: Supports, query: Query, labels: list[Any], weights: Floats, n: int
) -> list[SimilarSupport]:
    row = supports.index.row(supports.probe(query.view))
    return [
        SimilarSupport(
            supports.state.keys.item(slot),
            next(trees_in(supports.views[slot]), None),
            labels[owner] if (owner := supports.state.owners.item(slot)) >= 0 else None,
            row.item(slot),
            row.item(slot) * weights.item(slot),
        )
        for slot in np.argsort(-row, kind="stable")[:n].tolist()
        if row[slot] > 0.0
    ]


def _is_split(kernel: Kernel, query: Query) -> bool:
    """Whether the kernel, or some part of it, is a sum over the example's nodes or features."""
    if isinstance(kernel, HashedCosine):
        return query.content is not None
    if isinstance(kernel, (Sum, Product, Power)):
        return any(_is_split(part, query) for part in kernel.parts())
    return isinstance(kernel, TreeKernel)


def _constant(kernel: Kernel) -> float:
    """What a kernel gives for any two examples, however unlike they are."""
    if isinstance(kernel, Constant) or kernel.normalize:
        return float(isinstance(kernel, Constant))
    if isinstance(kernel, Sum):
        return float(np.dot(kernel.weights, list(map(_constant, kernel.kernels))))
    if isinstance(kernel, Power):
        return _constant(kernel.kernel) ** kernel.exponent
    return math.prod(map(_constant, kernel.kernels)) if isinstance(kernel, Product) else 0.0


def _add_to_words(why: Explainer, query: Query, part: Part, term: Term, weights: Floats) -> None:
    """Split Σ weight · K(x, support) over the words, where K is a term that `_is_split`.

    A product is split by its first such factor, with the other factors taken into the weights.
    What that factor's constant leaves is split by the next, so only the constants' product stays.
    """
    weights = weights * part.scales * (part.weight * _scale(part, term))
    view: Any = term.view
    if isinstance(part.raw, ProductIndex):
        factors = part.kernel.parts()
        exponent = part.kernel.exponent if isinstance(part.kernel, Power) else 1
        indexes = part.raw.parts
        rows = [index.row(index.probe(own)) for index, own in zip(indexes, view, strict=True)]
        for i, factor in enumerate(factors):
            others = math.prod(rows[:i] + rows[i + 1 :], start=weights)
            if not (_is_split(factor, query) and others.any()):
                continue
            constant = _constant(factor)
            # bⁿ − cⁿ = (b − c) · Σ bᵖ cⁿ⁻¹⁻ᵖ
            powers = (rows[i] ** p * constant ** (exponent - 1 - p) for p in range(exponent))
            others = others * sum(powers)
            rows[i] = np.full(len(weights), constant)
            views = [seen[i] for seen in part.views]
            whole = Part(1.0, factor, indexes[i], views, np.ones(len(views)))
            for inner, own in zip(summands(whole), factor.terms(view[i]), strict=True):
                if _is_split(inner.kernel, query):
                    _add_to_words(why, query, inner, own, others)
    elif isinstance(part.kernel, HashedCosine) and query.content is not None:
        hashed.explain_cosines(why, query.content, view, part.views, weights)
    elif isinstance(view, Tree):
        with contextlib.suppress(InputError):  # The product's score stands even for a deep tree.
            shares = node_shares(view, lambda subtree: _raw_row(part, subtree) @ weights[:, None])
            why.sentence.add_to_nodes(view, shares[0])


def _add_by_leaving_out(
    why: Explainer, part: Part, term: Term, others: list[Term], weights: Floats
) -> None:
    """Give each word what a term's Σ weight · K(x, support) loses when that word is left out."""
    weights = weights * part.scales * part.weight
    values = [_scale(part, own) * _raw_row(part, own.view) @ weights for own in (term, *others)]
    if others:
        why.sentence.shares += values[0] - np.array(values[1:])
    elif not why.sentence.spans and (tree := next(trees_in(term.view), None)) is not None:
        why.sentence.add_to_nodes(tree, np.zeros(len(tree)))


def _contributions(
    part: Part, weights: Floats, tree: Tree, scale: float, n: int
) -> tuple[list[Weighted], list[Weighted]]:
    """The highest and lowest w_f · φ_f(tree) · scale. The tree is mined as a second column."""
    trees, coefficients = part.weighted_trees(part.weight * weights[:, np.newaxis])
    columns = np.pad(coefficients, (0, 1))
    columns[-1, 1] = scale
    miner = Miner(part.kernel, [*trees, tree], columns)
    return miner.best(n, 1.0, PRODUCT), miner.best(n, -1.0, PRODUCT)


def explain_linear(
    why: Explainer,
    query: Query,
    space: FragmentSpace,
    weights: Floats,
    bias: Floats,
    labels: list[Any],
) -> None:
    """The same for a model that has a row of weights for each column of a space."""
    why.add_bias(labels, query.weight * bias)
    columns, values = space.coordinates(query.view)
    added = query.weight * values[:, np.newaxis] * weights[columns]
    terms = space.kernel.terms(query.view)
    for position, term in enumerate(terms):
        start, stop = space.starts[position : position + 2]
        own = (start <= columns) & (columns < stop)
        scores = why.by_label(labels, added[own].sum(axis=0))
        share = TermShare(term.kernel, query.weight * term.weight, scores, None, {}, [], [])
        if (part := space.terms[position]) is not None and isinstance(tree := term.view, Tree):
            factor = query.weight * math.sqrt(term.weight) * term.scale * part.scale(tree)
            score = partial(_matched_score, part.matcher, weights[start:])
            fragments = [space.fragments[position][i] for i in (columns[own] - start).tolist()]
            shares = factor * node_shares(tree, score)
            why.sentence.add_to_nodes(tree, why.contrast(labels) @ shares)
            share = share._replace(tree=tree, shares=why.by_label(labels, shares))
            share = why.listed(share, labels, fragments, added[own])
        why.add_term(_name(query, term.kernel, term.weight, len(terms)), share)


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
    subtrees = subtrees_at(tree, zip(nodes.tolist(), sizes.tolist(), strict=True))
    totals = np.array([score(subtree) for subtree in subtrees])[places]
    shares = totals.copy()
    np.subtract.at(shares, forest.parent[1:], totals[1:])
    shares[np.abs(shares) <= _ROUNDING * np.abs(totals)] = 0.0
    return shares.T
