"""Passing what hashed features add back to the words and nodes where they were found."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.features.content import Content
from online_tk.features.naming import fragments_of
from online_tk.features.occurrences import HASH_BITS, LABEL
from online_tk.features.rarity import Keys, unpacked
from online_tk.features.records import Record
from online_tk.fragments.explainer import Explainer, Query
from online_tk.fragments.explanation import TermShare
from online_tk.kernels.vector import HashedCosine
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.arrays import Floats, Ints

# Of a larger example, only the features that add most are turned back into fragments.
_MAX_NAMED = 2_000


def explain_table(
    why: Explainer,
    query: Query,
    content: Content,
    keys: Keys,
    added: Floats,
    scores: Floats,
    labels: list[Any],
) -> None:
    """Add a model that is linear in the features, as a term for the text and one for the tree.

    `added` has a row for each key, and its columns add up to `scores` but for their rounding.
    """
    if not len(keys):
        return
    added = query.weight * (added + (scores - added.sum(axis=0)) / len(keys))
    _add_to_words(why, content, keys, added @ why.contrast(labels))
    of_tree = _of_tree(content, keys)
    for field, name, rows in (("text", "words and spellings", ~of_tree), ("tree", "tree", of_tree)):
        if not rows.any():
            continue
        totals = why.by_label(labels, added[rows].sum(axis=0))
        term = TermShare(HashedCosine(on=field), query.weight, totals, None, {}, [], [])
        if field == "tree" and content.tree is not None:
            shares = _node_shares(content, content.tree, keys[rows], added[rows])
            term = term._replace(tree=content.tree, shares=why.by_label(labels, shares.T))
        places, fragments = _named(content, keys[rows], np.abs(added[rows]).max(axis=1))
        term = why.listed(term, labels, fragments, added[rows][places])
        name = "fields" if isinstance(content, Record) else name
        name = name if content.numbers is None else "numbers"
        why.add_term(f"{query.name}: {name}" if query.name else name, term)


def explain_cosines(
    why: Explainer, content: Content, view: bytes, supports: list[bytes], weights: Floats
) -> None:
    """Split Σ weight · cosine(x, support), which is linear in the features of x."""
    keys, values = unpacked(view)
    slots = np.flatnonzero(weights).tolist()
    if not (len(keys) and slots):
        return
    vectors = [unpacked(supports[slot]) for slot in slots]
    rows = _rows_of(keys, np.concatenate([vector.keys for vector in vectors]))
    weighted = np.concatenate([vector.values for vector in vectors]).astype(float)
    weighted *= np.repeat(weights[slots], [len(vector.keys) for vector in vectors])
    sums = np.bincount(rows[rows >= 0], weighted[rows >= 0], len(keys))
    added: Floats = sums * values.astype(float)
    _add_to_words(why, content, keys, added)
    places, fragments = _named(content, keys, np.abs(added))
    why.add_fragments(zip(fragments, added[places].tolist(), strict=True))


def _add_to_words(why: Explainer, content: Content, keys: Keys, added: Floats) -> None:
    of_tree = _of_tree(content, keys)
    if content.text is not None and len(content.spans):
        found, each = _occurrences(content, keys[~of_tree], added[~of_tree, np.newaxis])
        first, last = content.spans[found[:, 1], 0], content.spans[found[:, 2], 1] - 1
        why.sentence.add_to_characters(content.text, first, last, each[:, 0])
    if content.tree is not None:
        shares = _node_shares(content, content.tree, keys[of_tree], added[of_tree, np.newaxis])
        why.sentence.add_to_nodes(content.tree, shares[:, 0])


def _of_tree(content: Content, keys: Keys) -> Any:
    """Which features come from the tree. With no text, the words are its leaves, so all do."""
    if content.tree is None or content.text is None:
        return np.full(len(keys), content.tree is not None)
    return keys >> HASH_BITS >= LABEL


def _node_shares(content: Content, tree: Tree, keys: Keys, added: Floats) -> Floats:
    """A row for each node. An occurrence gives half to each of the two nodes that it is at."""
    found, each = _occurrences(content, keys, added)
    nodes = found[:, 1:].copy()
    in_words = found[:, 0] >> HASH_BITS < LABEL
    if in_words.any():
        labels, arities = preorder(tree)
        leaves = np.flatnonzero(np.array(arities) == 0)
        ends = np.cumsum([len(labels[leaf]) + 1 for leaf in leaves.tolist()])
        nodes[in_words] = leaves[np.searchsorted(ends, content.spans[nodes[in_words], 0], "right")]
    shares = np.zeros((len(tree), added.shape[1]))
    for column in nodes.T:
        np.add.at(shares, column, each / 2)
    return shares


def _occurrences(content: Content, keys: Keys, added: Floats) -> tuple[Ints, Floats]:
    """The occurrences of some features, each with an equal part of its feature's row."""
    rows = _rows_of(keys, content.found[:, 0])
    found = content.found[rows >= 0]
    rows = rows[rows >= 0]
    return found, added[rows] / np.bincount(rows)[rows, np.newaxis]


def _rows_of(keys: Keys, wanted: Keys) -> Ints:
    """Where each wanted key is among the keys, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    order = np.argsort(keys)
    rows = order[np.searchsorted(keys[order], wanted).clip(max=len(keys) - 1)]
    return np.where(keys[rows] == wanted, rows, -1)


def _named(content: Content, keys: Keys, sizes: Floats) -> tuple[list[int], list[Tree]]:
    """The places of those keys that stand for a word or a fragment, and what they stand for."""
    places = {keys.item(place): place for place in np.argsort(-sizes)[:_MAX_NAMED].tolist()}
    named = dict(fragments_of(content, places))
    return [places[key] for key in named], list(named.values())
