"""The trees that stand for a part of a sentence, or for a pair of sentences, in a task.

Each function takes a constituency tree or a view of a dependency parse. A span is a word's
position, counted from 0; a half-open `(start, stop)`; or a set of positions. `words` gives each
word's node in a view that reorders or drops words: see `node_for_span`. A mark is put before a
node's label, or above the node if that is a word.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from online_tk.trees.edits import extract
from online_tk.trees.heads import span_heads
from online_tk.trees.layout import Layout, Span, WordNodes, positions
from online_tk.trees.pairs import placeholders, relational_tags
from online_tk.trees.tree import Tree, unfold
from online_tk.utils.errors import InputError, brief, check_count

__all__ = [
    "coreference_subtree",
    "labelled_spans",
    "mention_context",
    "paf",
    "pas",
    "path_enclosed",
    "placeholders",
    "relational_tags",
    "scf",
]


def paf(
    tree: Tree | str,
    predicate: Span,
    argument: Span,
    *,
    marked: bool = False,
    words: WordNodes | None = None,
) -> Tree:
    """The predicate-argument subtree: the smallest that holds a predicate and one candidate.

    With `marked=True` the candidate's node is marked `ARG`, so that nested candidates differ.

    >>> tree = "(S (NP (N Ada)) (VP (V wrote) (NP (D a) (N program))))"
    >>> print(paf(tree, 1, 0))
    (S (NP (N Ada)) (VP (V wrote)))
    >>> print(paf(tree, 1, (2, 4), marked=True))
    (VP (V wrote) (ARG-NP (D a) (N program)))
    """
    layout = Layout(tree, words)
    candidate = layout.span_words(argument, "argument")
    node = layout.phrase(candidate)
    held = [*layout.span_words(predicate, "predicate"), *candidate, node]
    top = layout.common_ancestor(held)
    keep = layout.with_attributes(layout.paths(held, top))
    return extract(layout, top, keep, [(node, "ARG")] if marked else [])


def scf(tree: Tree | str, predicate: Span, *, words: WordNodes | None = None) -> Tree:
    """The subcategorisation frame: the predicate's phrase, with its children's labels.

    >>> print(scf("(S (NP (N Ada)) (VP (V wrote) (NP (D a) (N program))))", 1))
    (VP (V wrote) NP)
    """
    layout = Layout(tree, words)
    held = layout.span_words(predicate, "predicate")
    top = layout.common_ancestor(held)
    if top and not layout.arities[top] and not layout.is_word[layout.parents[top]]:
        top = layout.parents[top]
    if top and layout.is_preterminal(top):
        top = layout.parents[top]
    return extract(layout, top, layout.paths([*held, *layout.children(top)], top))


def pas(
    tree: Tree | str,
    predicate: Span,
    arguments: Mapping[str, Span] | Iterable[tuple[str, Span]],
    *,
    words: WordNodes | None = None,
) -> Tree:
    """The predicate-argument structure: each role over its head word, in word order.

    `arguments` maps roles to spans, or lists `(role, span)` if a role comes twice. The
    predicate's role is `V`. Penn Treebank phrases are headed by their content words.

    >>> tree = "(S (NP (N Ada)) (VP (V wrote) (NP (D a) (N program))))"
    >>> print(pas(tree, 1, {"A0": 0, "A1": (2, 4)}))
    (PAS (A0 Ada) (V wrote) (A1 program))
    """
    layout = Layout(tree, words)
    given = arguments.items() if isinstance(arguments, Mapping) else arguments
    roles = _records(given, "arguments", ("role", "span"))
    spans = [layout.span_words(span, f"argument {brief(role)}") for role, span in roles]
    heads = span_heads(layout, [layout.span_words(predicate, "predicate"), *spans])
    position = {node: i for i, node in enumerate(layout.words)}
    slots = zip(["V", *(role for role, _ in roles)], heads, strict=True)
    ordered = sorted(slots, key=lambda slot: position[slot[1]])
    return Tree("PAS", [Tree(role, [layout.labels[head]]) for role, head in ordered])


def path_enclosed(
    tree: Tree | str, first: Span, second: Span, *, words: WordNodes | None = None
) -> Tree:
    """Two mentions and the words between them, under their lowest common ancestor.

    `first` is marked `E1` and `second` `E2`, whichever comes first in the sentence.

    >>> tree = "(S (NP (D the) (N fire)) (VP (V made) (NP (N smoke)) (R quickly)))"
    >>> print(path_enclosed(tree, 1, 3))
    (S (NP (E1-N fire)) (VP (V made) (E2-NP (N smoke))))
    """
    layout = Layout(tree, words)
    one = layout.phrase(layout.span_words(first, "first mention"))
    two = layout.phrase(layout.span_words(second, "second mention"))
    top = layout.common_ancestor([one, two])
    ends = [p for span in (first, second) for p in positions(span, len(layout.words), "mention")]
    between = layout.span_words((min(ends), max(ends) + 1), "mentions")
    # Where arcs cross, a word between the mentions can hang from outside their ancestor.
    enclosed = [word for word in between if word in layout.under(top)]
    keep = layout.with_attributes(layout.paths(enclosed, top))
    return extract(layout, top, keep, [(one, "E1"), (two, "E2")])


def coreference_subtree(
    tree: Tree | str, anaphor: Span, antecedent: Span, *, words: WordNodes | None = None
) -> Tree:
    """The path between two mentions' head words, with the children of the nodes on it.

    The mentions are marked `ANA` and `ANTE`. For mentions in different sentences, put those under
    one root, as in `Tree("TEXT", sentences)`, and count the words through.

    >>> tree = "(S (NP (D the) (N cat)) (VP (V licked) (NP (P itself)) (R twice)))"
    >>> print(coreference_subtree(tree, 3, (0, 2)))
    (S (ANTE-NP D (N cat)) (VP V (ANA-NP (P itself)) R))
    """
    layout = Layout(tree, words)
    mentions = [layout.span_words(anaphor, "anaphor"), layout.span_words(antecedent, "antecedent")]
    nodes = [layout.phrase(mention) for mention in mentions]
    top = layout.common_ancestor(nodes)
    path = layout.paths(span_heads(layout, mentions), top)
    keep = path.union(*(layout.children(node) for node in path))
    return extract(layout, top, keep, zip(nodes, ("ANA", "ANTE"), strict=True))


def mention_context(
    sentence: Sequence[str] | Tree, mention: Span, *, window: int = 2, marked: bool = False
) -> list[str]:
    """A mention's words with `window` more on either side, for the `Sequence` kernel.

    `sentence` is a list of words or tags, or a tree. With `marked=True`, `<m>` and `</m>` stand
    around the mention.

    >>> mention_context("so the old cat sleeps".split(), (2, 4), window=1)
    ['the', 'old', 'cat', 'sleeps']
    """
    window = check_count("window", window, at_least=0)
    if isinstance(sentence, Tree):
        layout = Layout(sentence)
        tokens = [layout.labels[word] for word in layout.words if word is not None]
    else:
        tokens = _tokens(sentence, (str,))
    held = positions(mention, len(tokens), "mention")
    start, stop = held[0], held[-1] + 1
    middle = ["<m>", *tokens[start:stop], "</m>"] if marked else tokens[start:stop]
    return [*tokens[max(start - window, 0) : start], *middle, *tokens[stop : stop + window]]


def labelled_spans(sentence: Sequence[str | Tree], spans: Iterable[tuple[int, int, str]]) -> Tree:
    """A tagging as a tree: each `(start, stop, label)` is a node over its words.

    Spans may nest but not cross; of two equal spans the one listed first is on top. A word may
    be a small tree, such as its tag over it.

    >>> print(labelled_spans("Ada Byron left London".split(), [(0, 2, "PER"), (3, 4, "LOC")]))
    (ROOT (PER Ada Byron) left (LOC London))
    """
    tokens = _tokens(sentence, (str, Tree))
    opening: dict[int, list[tuple[int, str]]] = {}
    for start, stop, label in _records(spans, "spans", ("start", "stop", "label")):
        positions((start, stop), len(tokens), "span")
        opening.setdefault(start, []).append((stop, label))

    root: list[Any] = ["ROOT"]
    unfinished = [(0, len(tokens), root)]
    for position, token in enumerate(tokens):
        while unfinished[-1][1] == position:
            unfinished.pop()
        for stop, label in sorted(opening.get(position, ()), key=lambda span: -span[0]):
            if stop > unfinished[-1][1]:
                raise InputError(f"the spans {unfinished[-1][:2]} and {(position, stop)} cross")
            node = [label]
            unfinished[-1][2].append(node)
            unfinished.append((position, stop, node))
        unfinished[-1][2].append(token.to_tuple() if isinstance(token, Tree) else token)
    return unfold(root, lambda node: (node, ()) if isinstance(node, str) else (node[0], node[1:]))


def _tokens(sentence: Any, kinds: tuple[type, ...]) -> list[Any]:
    if not isinstance(sentence, str) and isinstance(sentence, Iterable):
        tokens = list(sentence)
        if all(isinstance(token, kinds) for token in tokens):
            return tokens
    raise InputError(f"the sentence must be a list of words, not {brief(sentence)}")


def _records(given: Any, name: str, fields: tuple[str, ...]) -> list[Any]:
    if not isinstance(given, str) and isinstance(given, Iterable):
        records = list(given)
        if all(isinstance(r, (tuple, list)) and len(r) == len(fields) for r in records):
            return records
    raise InputError(f"{name} must be a list of ({', '.join(fields)}), not {brief(given)}")
