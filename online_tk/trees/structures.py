"""The trees that stand for a part of a sentence, or for a pair of sentences, in a task.

Each function takes a constituency tree or a view of a dependency parse. A span is a word's
position, counted from 0; a half-open `(start, stop)`; or a set of positions. `words` gives each
word's node in a view that reorders or drops words: see `node_for_span`. A mark is put before a
node's label, or above the node if that is a word.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from online_tk.trees.edits import extract
from online_tk.trees.layout import (
    Layout,
    Span,
    WordNodes,
    head_words,
    highest_first,
    positions,
    span_heads,
)
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.utils.errors import InputError, brief, check_count, check_list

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

_ENGLISH = """
    a about after all also am an and any are as at be been before being between both but by can
    could did do does during each for from had has have he her him his how i if in into is it its
    many may me might more most much must my no nor not of off on or other our out over shall she
    should so some such than that the their them then there these they this those through to under
    up us was we were what when where which while who whom whose why will with would you your
    's n't -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-
"""
STOP_WORDS = frozenset(_ENGLISH.split())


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
        tokens = _tokens(sentence, str)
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
        unfinished[-1][2].append(token)
    return Tree.from_tuple(root)


def _tokens(given: Any, kinds: Any, name: str = "the sentence") -> list[Any]:
    tokens = check_list(name, given, "words")
    if not all(isinstance(token, kinds) for token in tokens):
        raise InputError(f"{name} must be a list of words, not {brief(given)}")
    return tokens


def _records(given: Any, name: str, fields: tuple[str, ...]) -> list[Any]:
    records = check_list(name, given, shape := f"({', '.join(fields)})")
    if not all(isinstance(r, (tuple, list)) and len(r) == len(fields) for r in records):
        raise InputError(f"{name} must be a list of {shape}, not {brief(given)}")
    return records


def relational_tags(
    question: Tree | str,
    answer: Tree | str,
    *,
    within: int | None = None,
    stop_words: Iterable[str] | None = None,
    lemma: Callable[[str], str] | None = None,
    words: tuple[WordNodes | None, WordNodes | None] = (None, None),
) -> tuple[Tree, Tree]:
    """Both trees, with `REL` on the tag of each shared lemma and on that tag's parent.

    In the `lct` view the marks go on the word's tag and relation, and in `loct` above the word.

    Parameters
    ----------
    question, answer
        Two trees. Words are compared in lower case and without `::p`; punctuation never counts.
    within
        Prune the answer to the words at most this many positions from a shared one. The question
        stays whole, since its unshared words say what it asks.
    stop_words
        Words that never count as shared. The default is a short English list.
    lemma
        Turns a lower-case word into its lemma or stem, for trees that hold inflected words.
    words
        The nodes of the question's words and of the answer's, as for `node_for_span`.

    Examples
    --------
    >>> question = "(S (WP Who) (VP (V wrote) (NP (N Emma))))"
    >>> answer = "(S (NP (N Emma)) (VP (V is) (PP (P by) (NP (N Austen)))))"
    >>> print(*relational_tags(question, answer, within=1), sep="\\n")
    (S (WP Who) (VP (V wrote) (REL-NP (REL-N Emma))))
    (S (REL-NP (REL-N Emma)) (VP (V is)))
    """
    if not isinstance(words, (tuple, list)) or len(words) != 2:
        raise InputError(f"words must be a pair of lists, one for each tree, not {brief(words)}")
    if lemma is not None and not callable(lemma):
        raise InputError(f"lemma must be a function, not {brief(lemma)}")
    asked, answered = Layout(question, words[0]), Layout(answer, words[1])
    in_question, in_answer = _shared(asked, answered, check_stop_words(stop_words), lemma)
    keep = None
    if within is not None:
        near = _near(answered, in_answer, check_count("within", within, at_least=0))
        keep = answered.with_attributes(answered.paths(near, 0))
    return (
        extract(asked, 0, None, _relational_marks(asked, in_question)),
        extract(answered, 0, keep, _relational_marks(answered, in_answer)),
    )


def placeholders(
    text: Tree | str,
    hypothesis: Tree | str,
    *,
    max_placeholders: int = 6,
    stop_words: Iterable[str] | None = None,
) -> tuple[Tree, Tree]:
    """Both trees as the cross-pair kernel sees them, with a number for each shared lemma.

    The number climbs from the word's tag to every phrase that the word heads. The words that head
    the highest phrases of the hypothesis are numbered first, up to `max_placeholders`.

    >>> text = "(S (NP (J old) (N cats)) (VP (V sleep) (R soundly)))"
    >>> print(*placeholders(text, "(S (NP (N cats)) (VP (V sleep)))"), sep="\\n")
    (S#1 (NP#2 (J old) (N#2 cats)) (VP#1 (V#1 sleep) (R soundly)))
    (S#1 (NP#2 (N#2 cats)) (VP#1 (V#1 sleep)))
    """
    layouts = Layout(text), Layout(hypothesis)
    limit = check_count("max_placeholders", max_placeholders, at_least=0)
    numbers = placeholder_numbers(*layouts, limit, check_stop_words(stop_words))

    def numbered(layout: Layout, numbers: list[int]) -> Tree:
        nodes = zip(layout.labels, numbers, strict=True)
        return unchecked_tree(
            [f"{label}#{n}" if n else label for label, n in nodes], layout.arities
        )

    return numbered(layouts[0], numbers[0]), numbered(layouts[1], numbers[1])


def placeholder_numbers(
    text: Layout, hypothesis: Layout, limit: int, stop_words: frozenset[str]
) -> tuple[list[int], list[int]]:
    """The placeholder of each node of the two trees, from 1 to `limit`, or 0 for none."""
    in_text, in_hypothesis = _shared(text, hypothesis, stop_words, None)
    hypothesis_heads = head_words(hypothesis)
    ranked = [w for w in highest_first(hypothesis, hypothesis_heads) if w in in_hypothesis]
    lemmas = list(dict.fromkeys(in_hypothesis[word] for word in ranked))[:limit]
    number_of = {lemma: number for number, lemma in enumerate(lemmas, 1)}

    def climb(layout: Layout, heads: list[int | None], shared: dict[int, str]) -> list[int]:
        # A word carries its own number only where no tag or phrase can, as in the `loct` view.
        carried = {head for node, head in enumerate(heads) if head != node}
        return [
            0
            if head is None or head not in shared or (head == node and head in carried)
            else number_of.get(shared[head], 0)
            for node, head in enumerate(heads)
        ]

    return climb(text, head_words(text), in_text), climb(
        hypothesis, hypothesis_heads, in_hypothesis
    )


def check_stop_words(stop_words: Iterable[str] | None) -> frozenset[str]:
    if stop_words is None:
        return STOP_WORDS
    return frozenset(word.casefold() for word in _tokens(stop_words, str, "stop_words"))


def _shared(
    first: Layout, second: Layout, stop_words: frozenset[str], lemma: Callable[[str], str] | None
) -> tuple[dict[int, str], dict[int, str]]:
    """For each tree, the nodes of the words that the other has too, with their lemmas."""

    def content(layout: Layout) -> dict[int, str]:
        words = {node: layout.lemma(node) for node in layout.words if node is not None}
        bases = {node: lemma(word) if lemma else word for node, word in words.items()}
        return {
            node: bases[node]
            for node, word in words.items()
            if stop_words.isdisjoint((word, bases[node])) and any(map(str.isalnum, word))
        }

    a, b = content(first), content(second)
    both = set(a.values()) & set(b.values())
    return {n: w for n, w in a.items() if w in both}, {n: w for n, w in b.items() if w in both}


def _relational_marks(layout: Layout, words: Iterable[int]) -> list[tuple[int, str]]:
    nodes = set()
    for word in words:
        parent = layout.parents[word]
        if layout.attributes(word):
            nodes.update(layout.attributes(word))
        elif parent >= 0 and layout.is_preterminal(parent):
            nodes.update((parent, max(layout.parents[parent], 0)))
        else:
            nodes.add(word)
    return [(node, "REL") for node in nodes]


def _near(layout: Layout, shared: dict[int, str], within: int) -> set[int]:
    near = set()
    for sweep in (layout.words, layout.words[::-1]):
        distance = within
        for word in sweep:
            distance = 0 if word in shared else distance + 1
            if word is not None and distance <= within:
                near.add(word)
    return near
