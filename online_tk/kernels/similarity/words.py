"""What makes a label a word, and the words of a text, a tree or a corpus."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from online_tk.features.fields import as_tree, is_tree
from online_tk.trees.tree import Tree, is_nltk, preorder
from online_tk.utils.errors import InputError, brief, check_number, located
from online_tk.utils.unicode import nfc

# KeLP marks each label with its kind. Only LEX## is a word, though COMP## labels contain `::`.
_OTHER_KINDS = ("SYNT##", "POS##", "COMP##")


def part_of_speech(label: str) -> str | None:
    """The p of `lemma::p` or `LEX##lemma::p`, and None for any other label.

    >>> [part_of_speech(label) for label in ["cat::n", "LEX##be::v", ";:::", "NP", "::n"]]
    ['n', 'v', ':', None, None]
    """
    at = label.rfind("::", 6 if label.startswith("LEX##") else 1, -1)
    return None if at < 0 or label.startswith(_OTHER_KINDS) else label[at + 2 :]


def unprefixed(label: str) -> str:
    """The label without KeLP's prefix."""
    return label.removeprefix("LEX##") or label


def lemma(label: str) -> str:
    """The word without its prefix and its part of speech."""
    tag = part_of_speech(label)
    return unprefixed(label if tag is None else label[: -len(tag) - 2])


def checked_word(word: object) -> str:
    """A user's word, in the Unicode form that trees use."""
    if not isinstance(word, str) or not word:
        raise InputError(f"a word must be text that is not empty, not {brief(word)}")
    return nfc(str(word))


def word_counts(counts: Mapping[Any, Any]) -> dict[str, float]:
    """A user's dict of counts, checked. Two spellings of one word add up."""
    total: dict[str, float] = {}
    for key, count in counts.items():
        word = checked_word(key)
        count = check_number(f"the count of {brief(key)}", count, at_least=0, at_most=1e100)
        total[word] = total.get(word, 0.0) + count
    return total


def words_of(value: Any) -> list[str]:
    """The words of a list, of a text (split at white space) or of a tree.

    A tree's words are its `lemma::p` nodes, wherever they are, or its leaves if it has none.

    >>> words_of("(write::v (who::w WP nsubj) VBD root)"), words_of("(NP (D a) (N cat))")
    (['write::v', 'who::w'], ['a', 'cat'])
    """
    if is_nltk(value):
        value = Tree.from_nltk(value)
    if isinstance(value, Tree) or (is_tree(value) and _BRACKETED.fullmatch(value)):
        try:
            tree = as_tree(value)
        except InputError:
            if value.count("(") != value.count(")") or _NESTED.match(value):
                raise
        else:
            tagged = [label for label in preorder(tree)[0] if part_of_speech(label) is not None]
            return tagged or tree.leaves()
    if isinstance(value, str):
        return nfc(value).split()
    if isinstance(value, (bytes, Mapping)) or not isinstance(value, Iterable):
        raise InputError(f"expected text, a tree or a list of words, found {brief(value)}")
    return [checked_word(word) for word in value]


# Prose may open with a bracket too: "(Reuters) Prices rose (again)".
_BRACKETED = re.compile(r"\s*\(.*\)\s*", re.DOTALL)
_NESTED = re.compile(r"\s*\([^()]*\(")


def documents(name: str, corpus: Any) -> Iterator[list[str]]:
    """The words of each document of the argument called `name`."""
    if isinstance(corpus, (str, bytes)) or not isinstance(corpus, Iterable):
        raise InputError(f"{name} must be a list of texts, trees or words, not {brief(corpus)}")
    for number, document in enumerate(corpus):
        with located(f"{name}, item {number}"):
            words = words_of(document)
        yield words


def corpus_words(corpus: Any) -> Iterator[list[str]]:
    """Each document's words as they are counted: plain ones in lower case, without punctuation."""
    for words in documents("corpus", corpus):
        counted = (
            unprefixed(word) if part_of_speech(word) else unprefixed(word).lower().strip(_MARKS)
            for word in words
        )
        yield [word for word in counted if word]


_MARKS = "\"'`.,;:!?()[]{}«»“”‘’„…¿¡。、"
