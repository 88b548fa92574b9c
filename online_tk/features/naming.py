"""From hashed features back to the words and fragments that they stand for."""

from __future__ import annotations

from collections.abc import Container, Iterator

import numpy as np

from online_tk.features import occurrences as kinds
from online_tk.features.content import Content
from online_tk.trees.tree import Tree, preorder, subtree_sizes

_NAMED_IN_TEXT = (kinds.WORD, kinds.WORD_PAIR)
_NAMED_IN_TREE = (kinds.LABEL, kinds.EDGE, kinds.PRODUCTION, kinds.CHAIN, kinds.SIBLINGS)
NAMED_KINDS = _NAMED_IN_TEXT + _NAMED_IN_TREE


def fragments_of(content: Content, wanted: Container[int]) -> Iterator[tuple[int, Tree]]:
    """Those of the wanted keys that an example has, each with its fragment.

    A word is a leaf, and a pair of words lies under `TEXT`. Letters, shapes and heads are left out.
    """
    labels, arities = preorder(content.tree) if content.tree else ((), ())
    children: list[list[int]] = [[] for _ in labels]
    parents = [0] * len(labels)
    sizes = subtree_sizes(content.tree) if content.tree else []
    for node, arity in enumerate(arities):
        child = node + 1
        for _ in range(arity):
            children[node].append(child)
            parents[child] = node
            child += sizes[child]

    def word(number: int) -> str:
        start, end = content.spans[number]
        return content.words[start:end].lower()

    places = np.unique(content.found[:, 0], return_index=True)[1]
    for key, first, second in content.found[places].tolist():
        if key not in wanted or (key >> kinds.HASH_BITS >= kinds.LABEL and not labels):
            continue
        match key >> kinds.HASH_BITS:
            case kinds.WORD:
                yield key, Tree(word(first))
            case kinds.WORD_PAIR:
                yield (
                    key,
                    Tree("TEXT", [word(first) if first < second else "<start>", word(second)]),
                )
            case kinds.LABEL:
                yield key, Tree(labels[first])
            case kinds.EDGE:
                yield key, Tree(labels[first], [labels[second]])
            case kinds.PRODUCTION:
                yield key, Tree(labels[first], [labels[child] for child in children[first]])
            case kinds.CHAIN:
                yield key, Tree(labels[first], [Tree(labels[parents[second]], [labels[second]])])
            case kinds.SIBLINGS:
                yield key, Tree(labels[parents[first]], [labels[first], labels[second]])
