"""A dependency parse, whichever parser or file it came from."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from online_tk.trees.view_shapes import UNKNOWN as UNKNOWN
from online_tk.trees.view_shapes import arrange
from online_tk.utils.errors import InputError, brief


class WordError(InputError):
    """A fault at one word of a parse, so that a reader can name its line."""

    def __init__(self, cause: str, index: int = 0) -> None:
        super().__init__(cause)
        self.index = index


@dataclass(frozen=True)
class DependencyParse:
    """The words of a sentence, or of several, each with its head. A view turns it into a `Tree`.

    All but the last two parameters have one entry a word. What is not known is `"_"`, as in CoNLL.

    Parameters
    ----------
    words
        The words as written.
    heads
        The number of each word's head, counting from 1, or 0 for a root. There may be many roots.
    relations
        Each word's relation to its head.
    lemmas, tags, universal_tags, features
        CoNLL-U's columns LEMMA, XPOS (in English, Penn tags), UPOS and FEATS.
    extras
        For each word, the columns after its relation: DEPS, MISC and any that a corpus adds.
    comments
        The sentence's `# name = value` lines.
    non_words
        The cells of CoNLL-U's multiword tokens (`1-2`) and empty nodes (`2.1`), which are in no
        view but are written back.

    Examples
    --------
    >>> parse = DependencyParse(["Dogs", "bark"], heads=[2, 0], relations=["nsubj", "root"])
    >>> len(parse), parse.tags
    (2, ('_', '_'))
    """

    words: Sequence[str]
    _: KW_ONLY
    heads: Sequence[int]
    relations: Sequence[str] = ()
    lemmas: Sequence[str] = ()
    tags: Sequence[str] = ()
    universal_tags: Sequence[str] = ()
    features: Sequence[str] = field(default=(), repr=False)
    extras: Sequence[Sequence[str]] = field(default=(), repr=False)
    comments: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)
    non_words: Sequence[Sequence[str]] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        size = len(_listed("words", self.words))
        texts = ("words", "relations", "lemmas", "tags", "universal_tags", "features")
        for name in (*texts, "heads", "extras"):
            column = _listed(name, getattr(self, name))
            if not column and name != "heads":
                column = ((UNKNOWN, UNKNOWN) if name == "extras" else UNKNOWN,) * size
            if len(column) != size:
                raise InputError(f"there are {size} words, but {name} has {len(column)} entries")
            if name in texts and not all(isinstance(text, str) and text for text in column):
                raise InputError(f"{name} must be text that is not empty, not {brief(column)}")
            object.__setattr__(self, name, column)
        _check_heads(self.heads)

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def from_spacy(cls, tokens: Any) -> DependencyParse:
        """Convert a spaCy `Doc` or `Span`. A word whose head is outside the span becomes a root."""
        if not is_spacy(tokens):
            raise InputError(f"expected a spaCy Doc or Span, found {brief(tokens)}")
        words = [token for token in tokens if not token.is_space]
        if words and not any(token.dep_ for token in words):
            raise InputError("spaCy gave no dependencies: use a pipeline that has a parser")
        number = {token.i: i for i, token in enumerate(words, 1)}
        heads = []
        for token in words:
            head = next((above for above in token.ancestors if not above.is_space), None)
            heads.append(0 if head is None else number.get(head.i, 0))
        return cls(
            [token.text for token in words],
            heads=heads,
            relations=[
                (token.dep_ or UNKNOWN) if head else "root"
                for token, head in zip(words, heads, strict=True)
            ],
            lemmas=[token.lemma_ or UNKNOWN for token in words],
            tags=[token.tag_ or UNKNOWN for token in words],
            universal_tags=[token.pos_ or UNKNOWN for token in words],
        )

    def word_nodes(
        self,
        view: str = "grct",
        *,
        word: str = "lemma",
        tags: str = "penn",
        punctuation: bool = True,
    ) -> list[int | None]:
        """For each word, the preorder number of the node that carries it in a view, if any."""
        return arrange(self, view, word, tags, punctuation)[1]


def is_spacy(value: object) -> bool:
    return any(
        kind.__name__ in ("Doc", "Span") and kind.__module__.startswith("spacy.")
        for kind in type(value).__mro__
    )


def _listed(name: str, column: Any) -> tuple[Any, ...]:
    if isinstance(column, str) or not isinstance(column, Iterable):
        raise InputError(f"{name} must be a list with one entry a word, not {brief(column)}")
    return tuple(column)


def _check_heads(heads: Sequence[Any]) -> None:
    for i, head in enumerate(heads):
        if not isinstance(head, (int, numbers.Integral)) or not 0 <= int(head) <= len(heads):
            cause = f"the head of word {i + 1} is {brief(head)}, but there are {len(heads)} words"
            raise WordError(cause, i)
    # Each climb stops at a word that an earlier one reached, so no word is visited twice.
    reached_by = [-1] + [0] * len(heads)
    for start in range(1, len(heads) + 1):
        word = start
        while not reached_by[word]:
            reached_by[word], word = start, heads[word - 1]
        if reached_by[word] == start:
            raise WordError(f"word {word} is its own ancestor: the heads form a cycle", word - 1)
