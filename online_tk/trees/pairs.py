"""Structures over two sentences, which show the words that they share."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from online_tk.trees.edits import extract
from online_tk.trees.heads import head_words, highest_first
from online_tk.trees.layout import Layout, WordNodes
from online_tk.trees.tree import Tree, unchecked_tree
from online_tk.utils.errors import InputError, brief, check_count

_ENGLISH = """
    a about after all also am an and any are as at be been before being between both but by can
    could did do does during each for from had has have he her him his how i if in into is it its
    many may me might more most much must my no nor not of off on or other our out over shall she
    should so some such than that the their them then there these they this those through to under
    up us was we were what when where which while who whom whose why will with would you your
    's n't -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-
"""
STOP_WORDS = frozenset(_ENGLISH.split())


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
    if not isinstance(stop_words, str) and isinstance(stop_words, Iterable):
        listed = list(stop_words)
        if all(isinstance(word, str) for word in listed):
            return frozenset(word.casefold() for word in listed)
    raise InputError(f"stop_words must be a list of words, not {brief(stop_words)}")


def _shared(
    first: Layout, second: Layout, stop_words: frozenset[str], lemma: Callable[[str], str] | None
) -> tuple[dict[int, str], dict[int, str]]:
    """For each tree, the nodes of the words that the other has too, with their lemmas."""

    def content(layout: Layout) -> dict[int, str]:
        found = {}
        for node in layout.words:
            if node is not None:
                word = layout.lemma(node)
                base = lemma(word) if lemma else word
                if (
                    word not in stop_words
                    and base not in stop_words
                    and any(map(str.isalnum, word))
                ):
                    found[node] = base
        return found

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
