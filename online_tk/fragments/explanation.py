"""Why a model gave an example its scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from rich.text import Text

from online_tk.errors import InputError
from online_tk.fragments.display import Block, Shaded, Table, blocks_html, blocks_text, number
from online_tk.kernels.algebra import Constant
from online_tk.kernels.base import Kernel
from online_tk.trees.tree import Tree

MAX_LABELS = 10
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


@dataclass(frozen=True, repr=False)
class Explanation:
    """An example's scores, taken apart. A learner's `explain_one` makes it.

    It prints as text, and shows as shaded trees in a notebook. For each label,
    `scores` = `bias` + the terms' `scores`, and a term's score is the sum of its `shares`.

    Attributes
    ----------
    label
        The label that the fragments and the supports' contributions are about. In a model with one
        output and no labels it is None, which is then the one key of the dicts.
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
    >>> [round(share, 2) for share in why.shares["person"]]
    [0.02, 0.33, 0.0, -0.32, 0.0]
    """

    label: Any
    scores: dict[Any, float]
    bias: dict[Any, float]
    terms: list[TermShare]
    supports: list[SimilarSupport]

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
        return blocks_text(explanation_blocks(self), 100)

    def __repr__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        return blocks_html(explanation_blocks(self))


def explanation_blocks(why: Explanation) -> list[Block]:
    return list(_blocks(why))


def _blocks(why: Explanation) -> Iterator[Block]:
    if not why.scores:
        yield "The model has learned nothing yet."
        return
    label = why.label
    about = "" if label is None else f" of {label}"
    yield f"Score{about}: {number(why.scores[label])}"
    if len(why.scores) > 1:
        ranked = sorted(why.scores.items(), key=lambda pair: -pair[1])
        rows = [[number(score), str(name)] for name, score in ranked[:MAX_LABELS]]
        if len(ranked) > MAX_LABELS:
            rows.append(["", f"and {len(ranked) - MAX_LABELS:,} more"])
        yield Table(["score", "label"], rows)
    if len(why.terms) > 1 or why.bias[label]:
        rows = [[number(term.scores[label]), _name(term)] for term in why.terms]
        rows += [[number(why.bias[label]), "bias"]] * bool(why.bias[label])
        yield Table(["adds", "term"], rows)
    for term in why.terms:
        if term.tree is not None:
            yield f"Shares in the score{about}" + f", under {_name(term)}" * (len(why.terms) > 1)
            shares = term.shares[label]
            faint = _FAINT * max(map(abs, shares))
            yield Shaded(term.tree, [share if abs(share) > faint else 0.0 for share in shares])
        for side, pairs in (("for", term.fragments_for), ("against", term.fragments_against)):
            if pairs:
                rows = [[number(value), str(fragment)] for fragment, value in pairs]
                yield Table(["adds", f"fragment {side}"], rows)
    if why.supports:
        yield "Most similar supports"
        yield Table(
            ["similarity", "adds", "label", "support"],
            [
                [
                    f"{support.similarity:.3g}",
                    number(support.contribution),
                    "" if support.label is None else str(support.label),
                    f"key {support.key}" if support.tree is None else str(support.tree),
                ]
                for support in why.supports
            ],
        )


def _name(term: TermShare) -> str:
    if isinstance(term.kernel, Constant):
        return f"the constant {term.weight:g}"
    return repr(term.kernel) if term.weight == 1.0 else f"{term.weight:g} * {term.kernel!r}"
