"""The gap-weighted subsequence kernel."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from online_tk.features.fields import is_tree
from online_tk.kernels.base import Kernel, read_field
from online_tk.kernels.indexes.base import Index, PackedIndex, Probe
from online_tk.kernels.indexes.subsequences import kernel_row
from online_tk.trees.tree import Tree, is_nltk, preorder
from online_tk.utils.arrays import Floats, Ints
from online_tk.utils.errors import InputError, brief, check_choice, check_count, check_number
from online_tk.utils.unicode import nfc

# One pair costs up to tokens² · length steps, and its value stays far below float64's limit.
MAX_TOKENS = 5_000
MAX_LENGTH = 20

Tokens = tuple[Hashable, ...] | str


class Sequence(Kernel):
    """The subsequences that two texts share, gaps allowed (Lodhi and others; Cancedda and others).

    Each pair of occurrences counts λ^(span in a + span in b), where a span runs from the first
    token to the last, so compact matches count most. A sequence has at most 5,000 tokens.

    Parameters
    ----------
    lam
        The decay λ, above 0 and at most 1.
    max_length
        The most tokens in a subsequence, from 1 to 20.
    over
        The tokens of a string or a tree: `"words"` (split at white space; a tree's leaves),
        `"characters"`, or `"tags"` (the label above each leaf). A string that is a bracketed tree
        counts as that tree. A list is taken as it is.
    normalize, on
        As for every `Kernel`.

    References
    ----------
    Lodhi, Saunders, Shawe-Taylor, Cristianini and Watkins (2002). Text classification using string
    kernels. JMLR 2.

    Cancedda, Gaussier, Goutte and Renders (2003). Word-sequence kernels. JMLR 3.

    Examples
    --------
    >>> kernel = Sequence(lam=0.5, over="characters", normalize=False)
    >>> kernel("Bank", "Rank") == 3 * 0.5**2 + 2 * 0.5**4 + 2 * 0.5**6
    True
    >>> round(Sequence()("who wrote Hamlet", "who first wrote down Hamlet"), 3)
    0.707
    """

    def __init__(
        self,
        lam: float = 0.4,
        *,
        max_length: int = 4,
        over: str = "words",
        normalize: bool = True,
        on: Hashable = None,
    ) -> None:
        self.lam = check_number("lam", lam, above=0, at_most=1)
        self.max_length = check_count("max_length", max_length, at_most=MAX_LENGTH)
        self.over = check_choice("over", over, ("words", "characters", "tags"))
        self.normalize = normalize
        self.on = on

    def view(self, x: Any) -> Tokens | None:
        return read_field(x, self.on, lambda v: _tokens(v, self.over), _holds_tokens, "text")

    def is_view(self, view: Any) -> bool:
        return view is None or (isinstance(view, (str, tuple)) and len(view) <= MAX_TOKENS)

    def raw_index(self) -> Index:
        return SequenceIndex(self.lam, self.max_length)


def _holds_tokens(value: object) -> bool:
    if isinstance(value, (str, Tree)) or is_nltk(value):
        return True
    return isinstance(value, (list, tuple)) and (not value or isinstance(value[0], str))


def _tokens(value: Any, over: str) -> Tokens:
    if isinstance(value, str) and is_tree(value) and value.rstrip().endswith(")"):
        with contextlib.suppress(InputError):  # Such as "(AP) Shares fell (again)".
            value = Tree.parse(value)
    elif is_nltk(value):
        value = Tree.from_nltk(value)
    tokens: Tokens
    if isinstance(value, Tree):
        tokens = _tags(value) if over == "tags" else tuple(value.leaves())
        if over == "characters":
            tokens = " ".join(value.leaves())
    elif isinstance(value, str):
        if over == "tags":
            raise InputError(f"tags come from a tree or a list, not from the text {brief(value)}")
        text = nfc(str(value))
        tokens = text if over == "characters" else tuple(text.split())
    elif isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim == 1):
        tokens = tuple(map(_token, value[: MAX_TOKENS + 1]))
    else:
        raise InputError(f"expected text, a tree or a list of tokens, found {brief(value)}")
    if len(tokens) > MAX_TOKENS:
        raise InputError(f"the sequence kernel takes at most {MAX_TOKENS:,} tokens: cut this one")
    return tokens


def _tags(tree: Tree) -> tuple[str, ...]:
    tags: list[str] = []
    above: list[str] = []
    for label, arity in zip(*preorder(tree), strict=True):
        parent = [above.pop()] if above else []
        if arity:
            above += [label] * arity
        else:
            tags += parent
    return tuple(tags)


def _token(token: Any) -> Hashable:
    if isinstance(token, str):
        return nfc(str(token))
    if isinstance(token, np.generic):
        token = token.item()
    try:
        hash(token)
    except TypeError:
        raise InputError(f"a token must be hashable, and {brief(token)} is not") from None
    if token != token:
        raise InputError("a token is NaN, which does not even match itself")
    return token


class SequenceIndex(PackedIndex):
    """A support's items are its tokens."""

    def __init__(self, lam: float, max_length: int) -> None:
        super().__init__(np.zeros(0, np.int32))
        self._lam = lam
        self._max_length = max_length

    def probe(self, view: Tokens | None) -> Probe:
        tokens = view or ()
        x = np.array(self.vocabulary.number(tokens)[0], np.int32)
        return Probe(self.against((tokens, x), x, np.array([0, len(x)])).item(0), (tokens, x))

    def against(self, x: tuple[Tokens, Ints], items: Ints, starts: Ints) -> Floats:
        if not x[0]:
            return np.zeros(len(starts) - 1)
        return kernel_row(x[1], items, starts, self._lam, self._max_length)

    def append(self, probe: Probe) -> None:
        super().append(probe)
        tokens = probe.data[0]
        self.store(tokens, np.array(self.vocabulary.acquire(tokens)))
