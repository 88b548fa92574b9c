"""A dependency parse, whichever parser or file it came from, and the shapes of its views."""

from __future__ import annotations

import bisect
import numbers
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from online_tk.trees.tree import Tree, unfold
from online_tk.utils.errors import InputError, brief, check_choice, check_list

UNKNOWN = "_"

# The first letter of the nearest Penn tag, so that a word has one name under both tag sets.
_UNIVERSAL = {
    "n": "NOUN PROPN",
    "v": "VERB AUX",
    "j": "ADJ",
    "r": "ADV",
    "p": "PRON",
    "d": "DET",
    "i": "ADP SCONJ",
    "c": "CCONJ CONJ NUM",
    "t": "PART",
    "u": "INTJ",
    ".": "PUNCT",
    "s": "SYM",
    "x": "X",
}
_LETTERS = {tag: letter for letter, tags in _UNIVERSAL.items() for tag in tags.split()}
_PENN_PUNCTUATION = {".", ",", ":", "``", "''", "-LRB-", "-RRB-", "(", ")", "HYPH", "NFP"}
VIEWS = ("grct", "lct", "loct", "lpst", "bow", "bop")
_FLAT_ROOTS = {"lpst": "ROOT", "bow": "BOW", "bop": "BOP"}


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
        size = len(check_list("words", self.words, "words"))
        texts = ("words", "relations", "lemmas", "tags", "universal_tags", "features")
        for name in (*texts, "heads", "extras"):
            column = tuple(check_list(name, getattr(self, name), "one entry a word"))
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


def check_choices(view: str, word: str, tags: str) -> None:
    check_choice("view", view, VIEWS)
    check_choice("word", word, ("lemma", "form"))
    check_choice("tags", tags, ("penn", "universal"))


def arrange(
    parse: DependencyParse, view: str, word: str, tags: str, punctuation: bool
) -> tuple[Tree, list[int | None]]:
    """A view, and for each word of the parse the number of the node that carries it."""
    check_choices(view, word, tags)
    kept = [i for i in range(len(parse)) if punctuation or not _is_punctuation(parse, i)]
    dependents: dict[int, list[int]] = {i: [] for i in (-1, *kept)}
    for i in kept:
        head = parse.heads[i] - 1
        while head not in dependents:
            head = parse.heads[head] - 1
        dependents[head].append(i)

    def shape(i: int) -> tuple[str, list[Any], int | None]:
        """A label, children, and the word that it carries. A child is such a node or a word."""
        text = parse.lemmas[i] if word == "lemma" and parse.lemmas[i] != UNKNOWN else parse.words[i]
        own, other = parse.tags[i], parse.universal_tags[i]
        tag = other if own == UNKNOWN or (tags == "universal" and other != UNKNOWN) else own
        label = f"{text.lower()}::{_LETTERS.get(tag) or tag[0].lower()}"
        tagged: tuple[str, list[Any], None] = tag, [(label, [], i)], None
        below = dependents[i]
        match view:
            case "grct":
                at = bisect.bisect(below, i)
                return parse.relations[i], [*below[:at], tagged, *below[at:]], None
            case "lct":
                return label, [*below, (tag, [], None), (parse.relations[i], [], None)], i
            case "loct":
                return label, below, i
            case "lpst":
                return tagged
        return text.lower() if view == "bow" else tag, [("*", [], None)], i

    carried: list[int | None] = []

    def split(item: Any) -> tuple[str, list[Any]]:
        label, children, carries = shape(item) if isinstance(item, int) else item
        carried.append(carries)
        return label, children

    tops = kept if view in _FLAT_ROOTS else dependents[-1]
    is_rooted = len(tops) == 1 and view not in _FLAT_ROOTS
    tree = unfold(tops[0] if is_rooted else (_FLAT_ROOTS.get(view, "ROOT"), tops, None), split)
    nodes = {place: number for number, place in enumerate(carried)}
    return tree, [nodes.get(i) for i in range(len(parse))]


def _is_punctuation(parse: DependencyParse, i: int) -> bool:
    if parse.universal_tags[i] in _LETTERS:
        return parse.universal_tags[i] == "PUNCT"
    if parse.relations[i].lower() in ("punct", "p") or parse.tags[i] in _PENN_PUNCTUATION:
        return True
    unknown = parse.tags[i] == parse.relations[i] == UNKNOWN
    return unknown and all(unicodedata.category(c)[0] == "P" for c in parse.words[i])
