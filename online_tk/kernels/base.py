"""What every kernel shares."""

from __future__ import annotations

import abc
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from river import base

from online_tk.arrays import Floats
from online_tk.errors import InputError, brief, check_count
from online_tk.kernels.index import Index, NormalizedIndex, View
from online_tk.threads import map_chunks

MAX_DIAGONAL = 1e300
MAX_EXPONENT = 1_000


class Kernel(base.Base, abc.ABC):
    """A similarity between two examples that is an inner product in some space.

    A kernel says what it sees of an example (`_view`) and builds the index that stores supports
    for it (`_raw_index`). Every value, even for a single pair, comes from that index. Each
    constructor argument is stored once, under its own name, and cannot be changed.
    """

    normalize: bool

    @abc.abstractmethod
    def _view(self, x: Any) -> View:
        """Check an example, and take from it all that this kernel looks at."""

    @abc.abstractmethod
    def _raw_index(self) -> Index:
        """An empty index for the kernel before normalisation."""

    def _index(self) -> Index:
        index = self._raw_index()
        return NormalizedIndex(index) if self.normalize else index

    def __call__(self, a: Any, b: Any) -> float:
        """K(a, b). For many pairs, `gram` is much faster."""
        return float(self._gram([self._view(a)], [self._view(b)], 1)[0, 0])

    def gram(
        self, xs: Iterable[Any], zs: Iterable[Any] | None = None, *, threads: int | None = None
    ) -> Floats:
        """The matrix of K(x, z), with a row for each of `xs`; `zs` defaults to `xs`.

        It uses every core unless `threads` says how many.
        """
        rows = self._views(xs)
        if zs is not None:
            return self._gram(rows, self._views(zs), threads)
        matrix = self._gram(rows, rows, threads)
        for i in range(len(rows)):  # Rounding may differ between the two halves.
            matrix[i, :i] = matrix[:i, i]
        return matrix

    def _views(self, xs: Iterable[Any]) -> list[View]:
        if isinstance(xs, (str, dict)) or not isinstance(xs, Iterable):
            raise InputError(f"expected a list of examples, found {brief(xs)}")
        views = []
        for number, x in enumerate(xs):
            try:
                views.append(self._view(x))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
        return views

    def _gram(self, rows: Sequence[View], columns: Sequence[View], threads: int | None) -> Floats:
        index = self._index()
        for view in columns:
            index.append(index.probe(view))
        matrix = np.empty((len(rows), len(columns)))

        def fill(numbers: Sequence[int]) -> list[None]:
            for i in numbers:
                matrix[i] = index.row(index.probe(rows[i]))
            return []

        map_chunks(fill, range(len(rows)), threads)
        return matrix

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a kernel cannot be changed: use clone({{{name!r}: ...}})")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a kernel cannot be changed")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))


def check_flag(name: str, value: Any) -> bool:
    """Return `value` as a bool, if it is true or false and not merely truthy."""
    if not isinstance(value, (bool, np.bool_)):
        raise InputError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def check_exponent(name: str, value: Any) -> int:
    """Return `value` as an int, if a kernel to that power is always a kernel."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    if check_count(name, whole) > MAX_EXPONENT:
        raise InputError(f"{name} must be at most {MAX_EXPONENT:,}, not {brief(value)}")
    return int(whole)


def check_diagonal(diagonal: float, advice: str) -> float:
    """Refuse an example whose K(x, x) is too large. |K(x, z)| is at most the larger of the two."""
    if not abs(diagonal) <= MAX_DIAGONAL:
        raise InputError(f"the kernel of this example with itself overflows: {advice}")
    return diagonal


def power(values: Floats, exponent: int) -> Floats:
    """`values ** exponent` by squaring, which is many times quicker than numpy's call to pow."""
    result = values
    for bit in f"{exponent:b}"[1:]:
        result = result * result
        if bit == "1":
            result *= values
    return result
