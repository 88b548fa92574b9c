"""Where a tree's words are, which lets one edit serve constituency trees and dependency views."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from online_tk.trees.tree import Tree, preorder, subtree_sizes
from online_tk.utils.errors import InputError, brief

# One word's position, a half-open (start, stop), or a set of positions. Positions count from 0.
Span = int | Sequence[int] | AbstractSet[int]

# For each word of the sentence, the number of its node, or None if the tree leaves it out.
WordNodes = Sequence[int | None]


class Layout:
    """A tree's nodes by their numbers in preorder, and which of them are words.

    Unless `words` says otherwise the words are the leaves or, if an inner node is labelled
    `lemma::p`, all the nodes so labelled.
    """

    def __init__(self, tree: Tree | str, words: WordNodes | None = None) -> None:
        if not isinstance(tree, (Tree, str)):
            raise InputError(f"expected a Tree or bracketed text, found {brief(tree)}")
        self.tree = tree if isinstance(tree, Tree) else Tree.parse(tree)
        self.labels, self.arities = preorder(self.tree)
        self.sizes = subtree_sizes(self.tree)
        self.parents = [-1] * len(self.labels)
        for node in range(len(self.labels)):
            for child in self.children(node):
                self.parents[child] = node

        self.words = self._find_words() if words is None else self._check_words(words)
        self.is_word = [False] * len(self.labels)
        for word in self.words:
            if word is not None:
                self.is_word[word] = True
        self.word_counts = [int(flag) for flag in self.is_word]
        for node in range(len(self.labels) - 1, 0, -1):
            self.word_counts[self.parents[node]] += self.word_counts[node]

    def _find_words(self) -> list[int | None]:
        tagged = [node for node, label in enumerate(self.labels) if "::" in label[1:-1]]
        if any(self.arities[node] for node in tagged):
            return [*tagged]
        return [node for node, arity in enumerate(self.arities) if not arity]

    def _check_words(self, words: WordNodes) -> list[int | None]:
        if isinstance(words, str) or not isinstance(words, Iterable):
            raise InputError(f"words must be a list of node numbers, not {brief(words)}")
        return [None if word is None else self.check_node(word) for word in words]

    def check_node(self, node: Any) -> int:
        if not _is_whole(node) or not 0 <= node < len(self.labels):
            last = len(self.labels) - 1
            raise InputError(f"there is no node {brief(node)}: this tree's run from 0 to {last}")
        return int(node)

    def children(self, node: int) -> Iterator[int]:
        child = node + 1
        for _ in range(self.arities[node]):
            yield child
            child += self.sizes[child]

    def under(self, node: int) -> range:
        """A node and all its descendants."""
        return range(node, node + self.sizes[node])

    def is_preterminal(self, node: int) -> bool:
        """Whether the node is a tag: no word itself, and over one word and nothing else."""
        return self.sizes[node] == 2 and self.is_word[node + 1] and not self.is_word[node]

    def attributes(self, node: int) -> list[int]:
        """The children that hold no word, such as a word's tag and relation in the `lct` view."""
        return [child for child in self.children(node) if not self.word_counts[child]]

    def lemma(self, word: int) -> str:
        """A word's label in lower case, without its part of speech or KeLP's prefix."""
        label = self.labels[word].removeprefix("LEX##")
        return (label[: label.rindex("::", 1, -1)] if "::" in label[1:-1] else label).casefold()

    def span_words(self, span: Span, name: str) -> list[int]:
        """The nodes of a span's words, in word order. There is at least one."""
        found = [self.words[position] for position in positions(span, len(self.words), name)]
        nodes = [node for node in found if node is not None]
        if not nodes:
            raise InputError(f"the tree leaves out every word of the {name} {brief(span)}")
        return nodes

    def common_ancestor(self, nodes: Sequence[int]) -> int:
        """The lowest node that is at or above all of `nodes`."""
        top, last = min(nodes), max(nodes)
        while last >= top + self.sizes[top]:
            top = self.parents[top]
        return top

    def phrase(self, words: Sequence[int]) -> int:
        """The highest node that holds no more words than these words' common ancestor."""
        node = self.common_ancestor(words)
        while node and self.word_counts[self.parents[node]] == self.word_counts[node]:
            node = self.parents[node]
        return node

    def paths(self, nodes: Iterable[int], top: int) -> set[int]:
        """`top`, and every node on the way up to it from `nodes`, which lie under it."""
        found = {top}
        for node in nodes:
            while node not in found:
                found.add(node)
                node = self.parents[node]
        return found

    def with_attributes(self, nodes: Iterable[int]) -> set[int]:
        """The nodes, and everything under them that describes them and is not a word."""
        found = set(nodes)
        for node in list(found):
            for child in self.attributes(node):
                found.update(self.under(child))
        return found


def positions(span: Any, length: int, name: str) -> Sequence[int]:
    """The positions, in order, that a span stands for in a sentence of `length` words."""
    found: Sequence[int]
    if _is_whole(span):
        found = [span]
    elif isinstance(span, range):
        found = span if span.step > 0 else span[::-1]
    elif isinstance(span, AbstractSet) and all(map(_is_whole, span)):
        found = sorted(span)
    elif isinstance(span, (tuple, list)) and len(span) == 2 and all(map(_is_whole, span)):
        found = range(*span)
    else:
        raise InputError(
            f"the {name} must be a word's position, a pair (start, stop) or a set of positions, "
            f"not {brief(span)}"
        )
    if not found:
        raise InputError(f"the {name} {brief(span)} holds no word: `stop` is one past the last")
    if found[0] < 0 or found[-1] >= length:
        raise InputError(f"the {name} {brief(span)} is not within the sentence's {length} words")
    return found


def _is_whole(value: object) -> bool:
    return type(value) is int or (
        isinstance(value, numbers.Integral) and not isinstance(value, bool)
    )
