"""Where a tree's words and heads are, which lets one edit serve constituency trees and views."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

from online_tk.trees.tree import Tree, preorder, subtree_sizes
from online_tk.utils.errors import InputError, brief, check_list

# One word's position, a half-open (start, stop), or a set of positions. Positions count from 0.
Span = int | Sequence[int] | AbstractSet[int]

# For each word of the sentence, the number of its node, or None if the tree leaves it out.
WordNodes = Sequence[int | None]

# For a Penn Treebank phrase: which end to search from, and the beginnings of the labels to look
# for, best first. Content words head, so "has slept" and "on mats" have the heads they have in
# Universal Dependencies.
_FIRST, _LAST = 0, -1
_CLAUSE = (_FIRST, ("VP", "V", "S", "ADJP", "NP"))
_NOMINAL = (_LAST, ("NN", "NML", "NX", "NP", "N", "PRP", "CD", "QP", "JJ"))
_RULES = {
    **dict.fromkeys(("S", "SINV", "SQ", "VP"), _CLAUSE),
    **dict.fromkeys(("NP", "NML", "NX", "WHNP"), _NOMINAL),
    **dict.fromkeys(("PP", "WHPP"), (_FIRST, ("NP", "WHNP", "S", "PP", "N"))),
    **dict.fromkeys(("SBAR", "SBARQ"), (_FIRST, ("S",))),
    **dict.fromkeys(("ADJP", "WHADJP"), (_LAST, ("JJ", "ADJP", "VB"))),
    **dict.fromkeys(("ADVP", "WHADVP"), (_LAST, ("RB", "WRB", "ADVP"))),
    "QP": (_LAST, ("CD",)),
}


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

        self.words: list[int | None] = [node for node, n in enumerate(self.arities) if not n]
        tagged = [node for node, label in enumerate(self.labels) if "::" in label[1:-1]]
        if words is not None:
            listed = check_list("words", words, "node numbers")
            self.words = [None if word is None else self.check_node(word) for word in listed]
        elif any(self.arities[node] for node in tagged):
            self.words = [*tagged]
        found = set(self.words)
        self.is_word = [node in found for node in range(len(self.labels))]
        self.word_counts = [int(flag) for flag in self.is_word]
        for node in range(len(self.labels) - 1, 0, -1):
            self.word_counts[self.parents[node]] += self.word_counts[node]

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


def head_words(layout: Layout) -> list[int | None]:
    """For each node, the word that heads it. A node that describes a word has that word."""
    heads: list[int | None] = [None] * len(layout.labels)
    for node in reversed(range(len(heads))):
        if layout.is_word[node]:
            heads[node] = node
        elif layout.word_counts[node]:
            heads[node] = heads[_head_child(layout, node)]
    for node in range(1, len(heads)):
        if not layout.word_counts[node]:
            heads[node] = heads[layout.parents[node]]
    return heads


def highest_first(layout: Layout, heads: Sequence[int | None]) -> list[int]:
    """The words, ordered by the depth of the highest phrase that each heads, then by number."""
    depths = [0] * len(heads)
    for node in range(1, len(heads)):
        depths[node] = depths[layout.parents[node]] + 1
    reach: dict[int, int] = {}
    for node, head in enumerate(heads):
        if head is not None:
            reach.setdefault(head, depths[node])
    return sorted(reach, key=lambda word: (reach[word], word))


def span_heads(layout: Layout, spans: Sequence[Sequence[int]]) -> list[int]:
    """The head of each list of words: the one that heads the highest phrase."""
    rank = {word: i for i, word in enumerate(highest_first(layout, head_words(layout)))}
    return [min(words, key=rank.__getitem__) for words in spans]


def _head_child(layout: Layout, node: int) -> int:
    children = [child for child in layout.children(node) if layout.word_counts[child]]
    if len(children) == 1:
        return children[0]
    tags = [child for child in children if layout.is_preterminal(child)]
    if len(tags) == 1 and "::" in layout.labels[tags[0] + 1][1:-1]:
        phrases = [child for child in children if child != tags[0]]
        if not any(_category(layout.labels[child]) in ("NP", "VP", "S") for child in phrases):
            return tags[0]  # A relation of the `grct` view, even one that is named like a phrase.
    end, wanted = _RULES.get(_category(layout.labels[node]), (_LAST, ()))
    for beginning in wanted:
        found = [child for child in children if layout.labels[child].startswith(beginning)]
        if found:
            # In "the cat, a tabby" and "cats and dogs" the first noun phrase leads.
            return found[_FIRST if beginning == "NP" else end]
    spoken = [tag for tag in tags if any(map(str.isalnum, layout.lemma(tag + 1)))]
    if spoken:
        return spoken[end]
    return next((child for child in children if not layout.is_preterminal(child)), children[end])


def _category(label: str) -> str:
    """A Penn label without its function tags and indices."""
    return label.partition("-")[0].partition("=")[0]
