"""Why a model gave an example its scores."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from online_tk.errors import InputError
from online_tk.kernels.base import Kernel
from online_tk.trees.tree import Tree

if TYPE_CHECKING:
    from rich.text import Text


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
        from online_tk.fragments.display import explanation_text

        return explanation_text(self)

    def __repr__(self) -> str:
        return self.__rich__().plain

    def _repr_html_(self) -> str:
        from online_tk.fragments.display import explanation_html

        return explanation_html(self)
