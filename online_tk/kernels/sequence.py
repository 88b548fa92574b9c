"""The gap-weighted subsequence kernel."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from online_tk.dag.vocabulary import CountingVocabulary
from online_tk.features.fields import field, in_field, is_tree, names
from online_tk.kernels.base import Kernel
from online_tk.kernels.indexes.base import Index, Probe, RowIndex
from online_tk.kernels.indexes.subsequences import kernel_row
from online_tk.trees.tree import Tree, is_nltk, preorder
from online_tk.utils.arrays import Floats, Ints, with_room
from online_tk.utils.errors import InputError, brief, check_count, check_number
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
    normalize
        Whether to divide by the two norms, so that K(x, x) = 1.
    on
        The field to read when an example is a dict. By default, the one field that holds a
        string, a tree or a list of strings.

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
        self.max_length = check_count("max_length", max_length)
        if self.max_length > MAX_LENGTH:
            raise InputError(f"max_length must be at most {MAX_LENGTH}, not {brief(max_length)}")
        if not isinstance(over, str) or over not in ("words", "characters", "tags"):
            raise InputError(f"over must be 'words', 'characters' or 'tags', not {brief(over)}")
        self.over = over
        self.normalize = normalize
        self.on = on

    def view(self, x: Any) -> Tokens | None:
        on = self.on
        if on is None and isinstance(x, Mapping):
            if x and all(value is None for value in x.values()):
                return None
            on = _only_sequence(x)
        value = field(x, on)
        try:
            return None if value is None else _tokens(value, self.over)
        except InputError as error:
            raise in_field(x, on, error) from None

    def is_view(self, view: Any) -> bool:
        return view is None or (isinstance(view, (str, tuple)) and len(view) <= MAX_TOKENS)

    def raw_index(self) -> Index:
        return SequenceIndex(self.lam, self.max_length)


def _only_sequence(x: Mapping[Any, Any]) -> Hashable:
    candidates = [
        name
        for name, value in x.items()
        if isinstance(value, (str, Tree))
        or is_nltk(value)
        or (isinstance(value, (list, tuple)) and (not value or isinstance(value[0], str)))
    ]
    if len(candidates) > 1:
        raise InputError(f"several fields hold text ({names(candidates)}): choose one with `on`")
    if not candidates:
        raise InputError(f"no field holds text, a tree or a list of words; it has {names(x)}")
    return candidates[0]


def _tokens(value: Any, over: str) -> Tokens:
    if isinstance(value, str) and is_tree(value) and value.rstrip().endswith(")"):
        value = _tree_or_text(value)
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


def _tree_or_text(text: str) -> Tree | str:
    try:
        return Tree.parse(text)
    except InputError:  # Such as "(AP) Shares fell (again)".
        return text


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


class SequenceIndex(RowIndex):
    """The supports' tokens as numbers, end to end in one array, for one compiled call a row."""

    def __init__(self, lam: float, max_length: int) -> None:
        super().__init__()
        self._lam, self._max_length = lam, max_length
        self._vocabulary = CountingVocabulary()
        self._sequences: list[Tokens] = []
        self._tokens = np.zeros(0, np.int32)
        self._bounds = np.zeros((0, 2), np.int64)
        self._end = 0
        self._longest = 0

    def _numbers(self, sequence: Tokens) -> Ints:
        return np.fromiter(self._vocabulary.number(sequence)[0], np.int32, len(sequence))

    def _against(self, x: Ints, tokens: Ints, bounds: Ints, longest: int) -> Floats:
        if not len(x):
            return np.zeros(len(bounds))
        return kernel_row(x, tokens, bounds, self._lam, self._max_length, longest)

    def probe(self, view: Tokens | None) -> Probe:
        sequence = view or ()
        x = self._numbers(sequence)
        diagonal = self._against(x, x, np.array([[0, len(x)]], np.int64), len(x))[0]
        return Probe(float(diagonal), (sequence, x))

    def row(self, probe: Probe) -> Floats:
        if probe.result is None:
            bounds = self._bounds[: self.size]
            probe.result = self._against(probe.data[1], self._tokens, bounds, self._longest)
        return probe.result.copy()

    def append(self, probe: Probe) -> None:
        sequence = probe.data[0]
        if self._end + len(sequence) > len(self._tokens):
            self._pack(len(sequence))
        start, self._end = self._end, self._end + len(sequence)
        self._tokens[start : self._end] = self._vocabulary.acquire(sequence)
        self._bounds = with_room(self._bounds, self.size + 1)
        self._bounds[self.size] = start, self._end
        self._longest = max(self._longest, len(sequence))
        self._sequences.append(sequence)
        super().append(probe)

    def _pack(self, spare: int) -> None:
        """Close the gaps that removed supports left, and make room for as much again."""
        bounds = self._bounds[: self.size]
        lengths = bounds[:, 1] - bounds[:, 0]
        starts = np.cumsum(lengths) - lengths
        self._end = int(lengths.sum())
        sources = np.arange(self._end) + np.repeat(bounds[:, 0] - starts, lengths)
        tokens = np.zeros(2 * (self._end + spare), np.int32)
        tokens[: self._end] = self._tokens[sources]
        bounds[:, 0], bounds[:, 1] = starts, starts + lengths
        self._tokens, self._longest = tokens, int(lengths.max(initial=0))

    def remove(self, slot: int) -> None:
        super().remove(slot)
        self._vocabulary.release(self._sequences[slot])
        self._bounds[slot] = self._bounds[self.size]
        self._sequences[slot] = self._sequences[-1]
        self._sequences.pop()

    @property
    def nbytes(self) -> int:
        own = self._tokens.nbytes + self._bounds.nbytes + sys.getsizeof(self._sequences)
        return super().nbytes + own + self._vocabulary.nbytes
