"""An explanation as the values that JSON can hold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from online_tk.fragments.explanation import Explanation, TermShare
from online_tk.kernels.base import Constant
from online_tk.kernels.expression import kernel_text
from online_tk.trees.tree import Tree


def explanation_values(why: Explanation) -> dict[str, Any]:
    """The fields of an explanation, with trees as bracketed text."""
    return {
        "label": why.label,
        "rival": why.rival,
        "text": why.text,
        "words": [word._asdict() for word in why.words],
        "lead": why.lead,
        "rest": why.rest,
        "probabilities": _by_name(why.probabilities),
        "neighbors": [n._asdict() | {"tree": _bracketed(n.tree)} for n in why.neighbors],
        "fragments": _fragment_values(why.fragments),
        "parts": why.parts,
        "scores": _by_name(why.scores),
        "bias": _by_name(why.bias),
        "terms": [_term_values(term) for term in why.terms],
        "supports": [s._asdict() | {"tree": _bracketed(s.tree)} for s in why.supports],
    }


def _term_values(term: TermShare) -> dict[str, Any]:
    return {
        "kernel": "1" if isinstance(term.kernel, Constant) else kernel_text(term.kernel),
        "weight": term.weight,
        "scores": _by_name(term.scores),
        "tree": _bracketed(term.tree),
        "shares": _by_name(term.shares),
        "fragments_for": _fragment_values(term.fragments_for),
        "fragments_against": _fragment_values(term.fragments_against),
    }


def _fragment_values(pairs: Sequence[tuple[Tree, float]]) -> list[dict[str, Any]]:
    return [{"fragment": str(fragment), "contribution": value} for fragment, value in pairs]


def _bracketed(tree: Tree | None) -> str | None:
    return None if tree is None else str(tree)


def _by_name(by_label: dict[Any, Any]) -> dict[Any, Any]:
    return {_key(label): value for label, value in by_label.items()}


def _key(label: Any) -> Any:
    """The one output of a model without labels is called `score`."""
    if label is None:
        return "score"
    return str(label) if isinstance(label, tuple) else label
