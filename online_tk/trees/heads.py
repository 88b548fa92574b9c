"""The word that heads each phrase."""

from __future__ import annotations

from collections.abc import Sequence

from online_tk.trees.layout import Layout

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
