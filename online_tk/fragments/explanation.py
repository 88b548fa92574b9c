"""Why a model gave an example its scores: as an object, as it is shown, and as JSON's values."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from rich.text import Text

from online_tk.fragments import display
from online_tk.fragments.display import Block, Heading, Note, Rows, number, percent
from online_tk.fragments.sentence import written
from online_tk.kernels.base import Constant, Kernel
from online_tk.kernels.expression import kernel_text
from online_tk.trees.tree import Tree
from online_tk.utils.errors import InputError

_FIELDS = ("label", "rival", "text", "words", "lead", "rest", "probabilities", "neighbors")
_FIELDS_OF_PARTS = ("fragments", "parts", "scores", "bias", "terms", "supports")
_LISTED_WORDS = 3  # On each side.
_LISTED_LABELS = 5
_FAINT = 0.005  # A share under this part of the largest is not written out.


class TermShare(NamedTuple):
    """What one term of the kernel adds to the scores. A kernel that is not a sum has one term."""

    kernel: Kernel
    weight: float  # The term's weight in the sum. The numbers below include it.
    scores: dict[Any, float]
    tree: Tree | None  # What a tree kernel sees of the example.
    shares: dict[Any, list[float]]  # For each label, its score split over the nodes in preorder.
    fragments_for: list[tuple[Tree, float]]
    fragments_against: list[tuple[Tree, float]]


class SimilarSupport(NamedTuple):
    """A support that resembles the example."""

    key: int  # As in the model's `support`.
    tree: Tree | None  # The first tree that the kernel sees in it.
    label: Any  # Its class, or None.
    similarity: float  # Its kernel value with the example.
    contribution: float  # That times its weight for the label that is explained.


class Word(NamedTuple):
    """A word of the example, which is `text[start:stop]` of the explanation."""

    text: str
    start: int
    stop: int
    share: float  # What it adds to the lead.
    field: str | None = None  # Of a record, the field, the side or the span that it is in.


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a model prefers one label to another. A learner's `explain_one` makes it.

    It prints as text, and shows in colour in a notebook or through `rich.print`. The numbers add
    up: `lead` = the shares of the `words` + `rest`, and for each label `scores` = `bias` + the
    terms' `scores`, where a term that has a tree is the sum of its `shares`.

    Attributes
    ----------
    label, rival
        The label that is explained, and the best of the others. A model whose labels do not
        compete has no rival. One with no labels has the label None, which is the key of the dicts.
    text, words
        The example's text, or else its tree's words in a row; and for each word its `text`,
        `start`, `stop`, `share` in the lead, and the `field`, side or span that it is in.
    probabilities
        As from `predict_proba_one`, if the model has them.
    neighbors
        The most similar past examples, as from `neighbors_one`, if the model has that.
    fragments
        The fragments that add most to the lead and take most from it, each with that amount.
    parts
        What each part of the model adds to the lead, by a name for people to read.
    scores, bias
        Each label's decision value, and the part of it that does not depend on the example.
    terms
        For each term of the kernel: `kernel`, `weight`, `scores`, `tree`, `shares`,
        `fragments_for` and `fragments_against`.
    supports
        The most similar supports: `key`, `tree`, `label`, `similarity` and `contribution`.

    Examples
    --------
    >>> import online_tk as tk
    >>> model = tk.OnlineSVM(tk.kernels.SST())
    >>> model.learn_one("(S (WH who) (V wrote))", "person")
    >>> model.learn_one("(S (WH where) (V lies))", "place")
    >>> why = model.explain_one("(S (WH who) (V lies))")
    >>> why.label, why.rival
    ('person', 'place')
    >>> [(word.text, round(word.share, 1)) for word in why.words]
    [('who', 0.7), ('lies', -0.5)]
    """

    label: Any
    scores: dict[Any, float]
    bias: dict[Any, float]
    terms: list[TermShare]
    supports: list[SimilarSupport]
    rival: Any = None
    text: str = ""
    words: Sequence[Word] = ()
    probabilities: dict[Any, float] = field(default_factory=dict)
    neighbors: Sequence[Any] = ()
    fragments: Sequence[tuple[Tree, float]] = ()
    parts: dict[str, float] = field(default_factory=dict)

    @property
    def lead(self) -> float:
        """The label's score less the rival's, if there is one."""
        return _lead(self, self.scores) if self.scores else 0.0

    @property
    def rest(self) -> float:
        """The part of the lead that belongs to no word, such as the bias."""
        return self.lead - math.fsum(word.share for word in self.words)

    @property
    def tree(self) -> Tree | None:
        """The example's tree, or None if no term is split over nodes."""
        trees = {term.tree for term in self.terms if term.tree is not None}
        if len(trees) > 1:
            raise InputError("the kernel's terms see different trees: look at each of `terms`")
        return trees.pop() if trees else None

    @property
    def shares(self) -> dict[Any, list[float]]:
        """For each label, the share of each node of `tree` in preorder, over all the terms.

        A node's share is what the fragments that have their root at it add to the score.
        """
        terms = [term for term in self.terms if term.tree is not None]
        return {
            label: [sum(values) for values in zip(*(t.shares[label] for t in terms), strict=True)]
            for label in (self.scores if self.tree is not None else ())
        }

    @property
    def fragments_for(self) -> list[tuple[Tree, float]]:
        """The example's fragments that raise the label's score most, each with what it adds."""
        pairs = [pair for term in self.terms for pair in term.fragments_for]
        return sorted(pairs, key=lambda pair: -pair[1])

    @property
    def fragments_against(self) -> list[tuple[Tree, float]]:
        """Those that lower it most."""
        pairs = [pair for term in self.terms for pair in term.fragments_against]
        return sorted(pairs, key=lambda pair: pair[1])

    def __rich__(self) -> Text:
        return display.blocks_text(explanation_blocks(self), 100)

    def __repr__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        return display.blocks_html(explanation_blocks(self))


def _lead(why: Explanation, by_label: dict[Any, Any]) -> Any:
    """The label's number, or array of them, less the rival's."""
    return by_label[why.label] - (0.0 if why.rival is None else by_label[why.rival])


def explanation_blocks(why: Explanation) -> list[Block]:
    """What is shown, with what anyone can read first and the model's workings last."""
    if not why.scores:
        return [Heading("The model has learned nothing yet, or the example is empty.")]
    sections = _answer, _labels, _past_examples, _trees, _parts
    return [block for section in sections for block in section(why)]


def _sides(why: Explanation) -> tuple[str, str]:
    """What a positive share is, and a negative one."""
    if why.label is None:
        return "raising the score", "lowering it"
    return f"for {why.label}", f"against {why.label}" if why.rival is None else f"for {why.rival}"


def _answer(why: Explanation) -> Iterator[Block]:
    if why.words:
        yield display.ShadedWords(why.text, [word[1:4] for word in why.words])
    yield Heading(_verdict(why))
    if not any(word.share for word in why.words):
        return
    if why.label is None:
        total = "the score"
    else:
        total = f"the score of {why.label}" if why.rival is None else f"the lead of {why.label}"
    line = f"The words add {number(why.lead - why.rest)} to {total}"
    if abs(why.rest) > 1e-4 * sum(abs(word.share) for word in why.words):
        line += f", and the rest of the model {number(why.rest)}"
    yield Note(f"{line}.")
    named = [(f"{w.text} ({w.field})" if w.field else w.text, w.share) for w in why.words]
    yield from _both_sides(why, "words", named, _LISTED_WORDS)


def _verdict(why: Explanation) -> str:
    def named(label: Any) -> str:
        chance = why.probabilities.get(label)
        return str(label) if chance is None else f"{label} ({percent(chance)})"

    if why.label is None:
        return f"Score: {number(why.lead)}"
    if why.rival is None:
        return named(why.label)
    if why.lead < 0:
        return f"Not {named(why.label)} but {named(why.rival)}"
    return f"{named(why.label)} rather than {named(why.rival)}"


def _both_sides(
    why: Explanation, what: str, pairs: Sequence[tuple[Any, float]], n: int | None = None
) -> Iterator[Block]:
    faint = _FAINT * max((abs(share) for _, share in pairs), default=0.0)
    for sign, side in zip((1, -1), _sides(why), strict=True):
        chosen = [pair for pair in pairs if sign * pair[1] > faint]
        chosen.sort(key=lambda pair: -abs(pair[1]))
        if chosen:
            rows = [[number(share), str(item)] for item, share in chosen[:n]]
            yield Rows(["adds", f"{what} {side}"], rows)


def _labels(why: Explanation) -> Iterator[Block]:
    if len(why.probabilities) < 2:
        return
    ranked = sorted(why.scores, key=lambda label: -why.scores[label])
    shown = ranked[:_LISTED_LABELS] + [why.label] * (why.label in ranked[_LISTED_LABELS:])
    sides = {why.label: 1, why.rival: -1}
    yield Heading("Probabilities")
    yield display.Bars([(str(y), why.probabilities[y], sides.get(y, 0)) for y in shown])


def _past_examples(why: Explanation) -> Iterator[Block]:
    """A model without `neighbors_one` shows its supports. Empty columns are left out."""
    rows = [(n.similarity, n.label, n.id, n.text or _words(n.tree)) for n in why.neighbors]
    rows = rows or [(s.similarity, s.label, None, _words(s.tree)) for s in why.supports]
    columns = [i for i in range(4) if any(row[i] is not None for row in rows)]
    if rows:
        cells = [[f"{row[0]:.2f}", *("" if c is None else str(c) for c in row[1:])] for row in rows]
        header = "similarity", "label", "id", "text"
        yield Heading("Most similar past examples")
        yield Rows([header[i] for i in columns], [[row[i] for i in columns] for row in cells])


def _words(tree: Tree | None) -> str | None:
    return None if tree is None else written(tree)


def _trees(why: Explanation) -> Iterator[Block]:
    """Each distinct tree once, with the shares of all the terms that see it."""
    totals: dict[Tree, Any] = {}
    for term in why.terms:
        if term.tree is not None:
            rows = {y: np.array(term.shares[y]) for y in (why.label, why.rival) if y in term.shares}
            totals[term.tree] = totals.get(term.tree, 0.0) + _lead(why, rows)
    for tree, shares in totals.items():
        yield Heading("The tree")
        yield Note("Each node is shaded by what its fragments add.")
        shares[np.abs(shares) <= _FAINT * np.abs(shares).max()] = 0.0
        yield display.ShadedTree(tree, shares.tolist())


def _parts(why: Explanation) -> Iterator[Block]:
    pairs = [(display.spelled(fragment), share) for fragment, share in why.fragments]
    yield from _both_sides(why, "fragments", pairs)
    if len(why.parts) > 1:
        yield Heading("The parts of the model")
        yield Rows(["adds", "part"], [[number(lead), name] for name, lead in why.parts.items()])


def explanation_values(why: Explanation) -> dict[str, Any]:
    """The fields of an explanation, with trees as bracketed text."""
    return {name: _plain(getattr(why, name)) for name in _FIELDS + _FIELDS_OF_PARTS}


def _plain(value: Any) -> Any:
    match value:
        case Tree():
            return str(value)
        case Kernel():
            return "1" if isinstance(value, Constant) else kernel_text(value)
        case dict():
            return {_key(key): _plain(item) for key, item in value.items()}
        case tuple() if hasattr(value, "_asdict"):
            return _plain(value._asdict())
        case (Tree() as fragment, contribution):
            return {"fragment": str(fragment), "contribution": contribution}
        case list():
            return list(map(_plain, value))
    return value


def _key(label: Any) -> Any:
    """The one output of a model without labels is called `score`."""
    if label is None:
        return "score"
    return str(label) if isinstance(label, tuple) else label
