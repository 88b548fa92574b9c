"""From a tree's labels to the numbers that a DAG stores."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from online_tk.dag.graph import NO_WORDS
from online_tk.dag.vocabulary import Vocabulary
from online_tk.kernels.indexes.base import Probe
from online_tk.trees.tree import Tree, preorder
from online_tk.utils.arrays import Floats, Ints

_INT32 = np.dtype(np.int32)


@functools.lru_cache(1024)
def _packer(length: int) -> Callable[..., bytes]:
    """For a few dozen numbers, `struct` is much quicker than `np.array`."""
    return struct.Struct(f"{length}i").pack


class TreeProbe(Probe):
    """A tree in the numbers of one version of a vocabulary, for comparing and then for storing.

    `data` is the tree, and `result` the sums of its pass. `unknown` has the labels that the
    vocabulary lacks. With word similarity, `words` are the tree's distinct words and `among` is σ
    between them. Under normalisation it has a `scale` or, if it is too large for one, a `log_norm`.
    """

    array: Ints
    numbers: list[int]
    unknown: dict[Hashable, int]
    version: int
    words: Sequence[str] = ()
    among = NO_WORDS
    scale = 0.0
    log_norm: float | None = None


class Encoder:
    """Encodes trees, and knows the labels of the stored ones."""

    def __init__(self) -> None:
        self.vocabulary = Vocabulary()

    def encode(self, tree: Tree) -> TreeProbe:
        """A probe whose diagonal is still to be found. Nothing is remembered."""
        labels, arities = preorder(tree)
        numbers, unknown = self.vocabulary.number(labels)
        size = len(numbers)
        probe = TreeProbe(0.0, tree)
        probe.array = np.ndarray((2, size), _INT32, _packer(2 * size)(*numbers, *arities))
        probe.numbers = numbers
        probe.unknown = unknown
        probe.version = self.vocabulary.version
        return probe

    def similarities(self, words: Sequence[str]) -> Floats:
        """σ between these words and the stored ones."""
        return NO_WORDS

    def acquire(self, probe: TreeProbe) -> Ints:
        """Remember a tree's labels, and give its array for storing."""
        vocabulary = self.vocabulary
        if probe.version != vocabulary.version:
            probe = self.encode(probe.data)
        vocabulary.add(probe.unknown)
        return probe.array

    def release(self, tree: Tree, freed: list[int]) -> None:
        """Forget a stored tree, given the numbers that no other uses."""
        self.vocabulary.drop(freed)

    @property
    def nbytes(self) -> int:
        return self.vocabulary.nbytes


def pack(rows: ArrayLike) -> Ints:
    """An encoded tree from its rows. All are read-only, so that numba compiles for one type."""
    array = np.array(rows, _INT32)
    array.flags.writeable = False
    return array
