"""A labelled stream whose meanings, classes or words change at known points."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import random
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from river.datasets import base

from online_tk.datasets.questions import Questions, coin
from online_tk.trees import Tree
from online_tk.trees.syntax import normalize
from online_tk.trees.tree import preorder, unchecked_tree
from online_tk.utils.errors import InputError, brief, check_count, check_list, check_number

# An endless stream with nothing but held-back classes would otherwise never yield.
_MAX_HELD_IN_A_ROW = 100_000
_LETTERS = re.compile(r"[^\W\d_]+")
# A dependency view writes a word as lemma::p. KeLP has LEX##lemma::p and COMP##rel<a::p,b::p>.
_LEMMA = re.compile(r"[^#<,:]+(::)?")


class Drift(base.Dataset):
    """A labelled stream whose meanings, classes or words change at known points.

    The stream has an old state and a new one. `swap`, `new_classes` and `new_words` say how they
    differ, and `at`, `width` and `every` say when it moves between them. For several different
    changes, put one `Drift` inside another. With no arguments, `person` and `place` trade
    meanings in the built-in questions after 1,000 examples.

    Parameters
    ----------
    stream
        Any `(x, y)` pairs, or `None` for `Questions(seed)`. They are never modified.
    at
        The number of examples before the first change.
    width
        The number of examples that a change takes, during which the chance of the coming state
        rises linearly. 0 is abrupt.
    every
        If given, the stream changes again every so many examples: back to the old state, then to
        the new one, and so on.
    swap
        Two labels that trade places, or a dict from old labels to new ones.
    new_classes
        Labels, as `stream` has them, whose examples are left out in the old state.
    new_words
        The share of the vocabulary that the new state replaces with made-up words, in trees and
        in text. A tree's words are its `lemma::p` nodes or, if it has none, its leaves.
    seed
        Chooses the words to replace, and the examples that change first.

    Examples
    --------
    >>> stream = Drift([("x", "a")] * 8, at=2, every=3, swap=("a", "b"))
    >>> "".join(y for x, y in stream)
    'aabbbaaa'
    >>> stream.changes(8)
    [2, 5]
    """

    def __init__(
        self,
        stream: Iterable[Any] | None = None,
        *,
        at: int = 1000,
        width: int = 0,
        every: int | None = None,
        swap: Sequence[Hashable] | Mapping[Any, Hashable] | None = None,
        new_classes: Iterable[Hashable] = (),
        new_words: float = 0.0,
        seed: int | None = 0,
    ) -> None:
        self.stream = stream
        self.at = check_count("at", at, at_least=0)
        self.width = check_count("width", width, at_least=0)
        self.every = None if every is None else check_count("every", every)
        self.swap = swap
        self.new_classes = tuple(check_list("new_classes", new_classes, "labels"))
        self.new_words = check_number("new_words", new_words, at_least=0, at_most=1)
        self.seed = None if seed is None else check_count("seed", seed, at_least=0)
        if self.every is not None and self.width > self.every:
            raise InputError(f"width ({width}) must not be more than every ({every})")
        if stream is not None and (isinstance(stream, str) or not isinstance(stream, Iterable)):
            raise InputError(f"stream must give (x, y) pairs, not {brief(stream)}")

        self._source = Questions(seed) if stream is None else stream
        self._started = False
        if swap is None and not self.new_classes and not self.new_words:
            if not isinstance(self._source, Questions):
                raise InputError("say what changes: give swap, new_classes or new_words")
            swap = ("person", "place")
        self._renamed = _renaming(swap)
        self.classes = self._check_classes(getattr(self._source, "classes", None))

        size = len(stream) if isinstance(stream, Sequence) else getattr(stream, "n_samples", None)
        super().__init__(
            task=getattr(stream, "task", base.MULTI_CLF),
            n_features=getattr(self._source, "n_features", None),
            n_samples=None if self.new_classes else size,
            n_classes=len(self.classes) if self.classes else None,
        )

    def changes(self, n: int) -> list[int]:
        """The positions at which a change starts in the first `n` examples, counting from 0."""
        n = check_count("n", n, at_least=0)
        return list(range(self.at, n, self.every or n + 1))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if self._started and isinstance(self._source, Iterator):
            raise InputError("this stream can be read only once: give Drift a list or a dataset")
        self._started = True
        # A seed of its own keeps these draws unrelated to those of a source with the same seed.
        draw = random.Random(None if self.seed is None else f"drift {self.seed} {self.at}").random
        salt = int(draw() * 2**53)
        spell = functools.partial(_LETTERS.sub, lambda own: _new_word(own[0], self.new_words, salt))
        position = held = 0
        for number, example in enumerate(self._source, start=1):
            if not isinstance(example, (tuple, list)) or len(example) < 2:
                raise InputError(f"example {number} is not an (x, y) pair: {brief(example)}")
            x, y, *rest = example
            if draw() < self._chance_of_new(position):
                x = _respelled(x, spell) if self.new_words else x
                if self._renamed and not isinstance(y, Hashable):
                    raise InputError(f"example {number}: cannot swap the label {brief(y)}")
                y = self._renamed.get(y, y) if self._renamed else y
            elif y in self.new_classes:
                held += 1
                if held > _MAX_HELD_IN_A_ROW:
                    raise InputError(f"new_classes holds back {held:,} examples in a row")
                continue
            position, held = position + 1, 0
            yield x, y, *rest

    def _chance_of_new(self, position: int) -> float:
        if position < self.at:
            return 0.0
        earlier, since = divmod(position - self.at, self.every or position + 1)
        progress = min(1.0, (since + 1) / (self.width + 1))
        return 1.0 - progress if earlier % 2 else progress

    def _check_classes(self, known: object) -> tuple[Hashable, ...] | None:
        """Catch a misspelt label where the source lists its own, and list this stream's."""
        if not isinstance(known, tuple):
            return None
        for label in (*self._renamed, *self.new_classes):
            if label not in known:
                listed = ", ".join(map(brief, known))
                raise InputError(f"the stream has no class {brief(label)}, only {listed}")
        if all(label in self.new_classes for label in known):
            raise InputError("new_classes must leave at least one class for the old state")
        return tuple(dict.fromkeys((*known, *self._renamed.values())))


def _renaming(swap: Any) -> dict[Hashable, Hashable]:
    if swap is None:
        return {}
    if isinstance(swap, Mapping):
        return dict(swap)
    if isinstance(swap, (tuple, list)) and len(swap) == 2:
        a, b = swap
        if isinstance(a, Hashable) and isinstance(b, Hashable) and a != b:
            return {a: b, b: a}
    raise InputError(f"swap must be two different labels or a dict, not {brief(swap)}")


@functools.lru_cache(maxsize=4096)
def _new_word(word: str, share: float, salt: int) -> str:
    """A hash decides whether a word is among the share that changes, so no table of words grows."""
    digest = hashlib.blake2b(f"{salt} {word.lower()}".encode(), digest_size=8).digest()
    if int.from_bytes(digest[:4]) >= share * 2**32:
        return word
    new = coin(int.from_bytes(digest[4:]))
    return new.capitalize() if word[0].isupper() else new


def _respelled(x: Any, spell: Callable[[str], str], depth: int = 0) -> Any:
    """A copy of `x` with `spell` applied to its texts and its trees' words. Numbers stay."""
    if isinstance(x, dict) and not depth:
        return {name: _respelled(value, spell, 1) for name, value in x.items()}
    if type(x) in (list, tuple) and depth < 2:
        return type(x)(_respelled(item, spell, 2) for item in x)
    if isinstance(x, str):
        with contextlib.suppress(InputError):  # Plain text may start with a bracket too.
            if x.lstrip().startswith("("):
                return str(_respelled(Tree.parse(x), spell))
        return spell(x)
    if not isinstance(x, Tree):
        return x
    labels, arities = preorder(x)
    if any(tagged := ["::" in label[1:-1] for label in labels]):
        new = [
            _LEMMA.sub(lambda piece: spell(piece[0]) if piece[1] else piece[0], s) if is_word else s
            for s, is_word in zip(labels, tagged, strict=True)
        ]
    else:
        new = [label if n else spell(label) for label, n in zip(labels, arities, strict=True)]
    return unchecked_tree(list(map(normalize, new)), arities)
