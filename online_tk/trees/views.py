"""The trees that can be made from a dependency parse."""

from __future__ import annotations

from typing import Any

from online_tk.trees.dependency import DependencyParse, is_spacy
from online_tk.trees.tree import Tree
from online_tk.trees.view_shapes import arrange
from online_tk.utils.errors import InputError, brief


def build(parse: Any, view: str, word: str, tags: str, punctuation: bool) -> Tree:
    """One view of a `DependencyParse`, or of a spaCy `Doc` or `Span`."""
    if not isinstance(parse, DependencyParse):
        if not is_spacy(parse):
            raise InputError(f"expected a DependencyParse, Doc or Span, found {brief(parse)}")
        parse = DependencyParse.from_spacy(parse)
    return arrange(parse, view, word, tags, punctuation)[0]


def grct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each relation over its word's dependents and the tagged word itself, in word order.

    Parameters
    ----------
    parse
        A `DependencyParse`, or a spaCy `Doc` or `Span`. Several roots go under an added `ROOT`.
    word
        `"lemma"` or `"form"`. Either is put in lower case.
    tags
        `"penn"` (the language's own tags) or `"universal"`. The other stands in for a missing one.
    punctuation
        Whether to keep it. The dependents of a dropped mark move up to its head.

    Examples
    --------
    >>> parse = DependencyParse(
    ...     ["Dogs", "bark"], heads=[2, 0], relations=["nsubj", "root"], tags=["NNS", "VBP"]
    ... )
    >>> print(grct(parse))
    (root (nsubj (NNS dogs::n)) (VBP bark::v))
    """
    return build(parse, "grct", word, tags, punctuation)


def lct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each word over its dependents, then its tag and its relation. Parameters as for `grct`."""
    return build(parse, "lct", word, tags, punctuation)


def loct(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """Each word over its dependents, and nothing else. Parameters as for `grct`."""
    return build(parse, "loct", word, tags, punctuation)


def lpst(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The tagged words in a row under `ROOT`. Parameters as for `grct`."""
    return build(parse, "lpst", word, tags, punctuation)


def bow(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The words in a row under `BOW`, each over the leaf `*`. Parameters as for `grct`."""
    return build(parse, "bow", word, tags, punctuation)


def bop(parse: Any, *, word: str = "lemma", tags: str = "penn", punctuation: bool = True) -> Tree:
    """The tags in a row under `BOP`, each over the leaf `*`. Parameters as for `grct`."""
    return build(parse, "bop", word, tags, punctuation)
