"""Kernels made of kernels: what `+`, `*` and `**` build.

A model file names these classes and their arguments, so both stay as they are.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from online_tk.kernels.base import Kernel, Operators, Term, check_exponent
from online_tk.kernels.indexes.algebra import ConstantIndex, ProductIndex, SumIndex
from online_tk.kernels.indexes.base import Index, View
from online_tk.utils.errors import InputError, brief, check_number

MAX_PARTS = 1_000
MAX_DEPTH = 32


class Constant(Kernel):
    """1 for every pair. In a sum, its weight is the constant that was added."""

    normalize = True

    def __init__(self) -> None:
        pass

    def view(self, x: Any) -> View:
        return None

    def is_view(self, view: Any) -> bool:
        return view is None

    def raw_index(self) -> Index:
        return ConstantIndex()

    new_index = raw_index


class Composite(Kernel):
    """A kernel whose view of an example is the tuple of its parts' views."""

    def view(self, x: Any) -> View:
        return tuple([part.view(x) for part in self.parts()])

    def is_view(self, view: Any) -> bool:
        parts = self.parts()
        if type(view) is not tuple or len(view) != len(parts):
            return False
        return all(part.is_view(seen) for part, seen in zip(parts, view, strict=True))

    def _part_indexes(self) -> list[Index]:
        return [part.new_index() for part in self.parts()]

    def __repr__(self) -> str:
        return write(self, repr, "({}).normalized()")


class Sum(Composite):
    """Σ weight · K."""

    def __init__(
        self, kernels: Sequence[Kernel], *, weights: Sequence[float], normalize: bool = False
    ) -> None:
        self.kernels = check_parts(kernels)
        if not isinstance(weights, (list, tuple)) or len(weights) != len(kernels):
            raise InputError(f"expected {len(kernels)} weights, found {brief(weights)}")
        self.weights = tuple(check_number("a kernel's weight", w, at_least=0) for w in weights)
        self.normalize = normalize

    def parts(self) -> tuple[Kernel, ...]:
        return self.kernels

    def raw_index(self) -> Index:
        return SumIndex(self._part_indexes(), self.weights)

    def summands(self) -> list[tuple[float, Kernel]]:
        return [
            (outer * inner, kernel)
            for outer, part in zip(self.weights, self.kernels, strict=True)
            for inner, kernel in part.summands()
        ]

    def terms(self, view: Any) -> list[Term]:
        scale = 1.0
        if self.normalize:
            diagonal = self.raw_index().probe(view).diagonal
            scale = 1.0 / math.sqrt(diagonal) if diagonal > 0.0 else 0.0
        return [
            term._replace(weight=weight * term.weight, scale=scale * term.scale)
            for weight, part, seen in zip(self.weights, self.kernels, view, strict=True)
            for term in part.terms(seen)
        ]


class Product(Composite):
    """Π K."""

    def __init__(self, kernels: Sequence[Kernel], *, normalize: bool = False) -> None:
        self.kernels = check_parts(kernels)
        self.normalize = normalize

    def parts(self) -> tuple[Kernel, ...]:
        return self.kernels

    def raw_index(self) -> Index:
        return ProductIndex(self._part_indexes(), 1)


class Power(Composite):
    """K^exponent."""

    def __init__(self, kernel: Kernel, *, exponent: int, normalize: bool = False) -> None:
        (self.kernel,) = check_parts([kernel])
        self.exponent = check_exponent("a kernel's exponent", exponent)
        self.normalize = normalize

    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def raw_index(self) -> Index:
        return ProductIndex(self._part_indexes(), self.exponent)


def check_parts(kernels: Any) -> tuple[Kernel, ...]:
    """Return the kernels as a tuple, if one more level on top of them is within the limits."""
    if not isinstance(kernels, (list, tuple)) or not kernels:
        raise InputError(f"expected a list of kernels, found {brief(kernels)}")
    for kernel in kernels:
        if not isinstance(kernel, Kernel):
            raise InputError(f"expected a kernel, found {brief(kernel)}")
    level = list(kernels)
    count = 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_PARTS:
            raise InputError(f"a kernel can have at most {MAX_PARTS:,} parts")
        level = [part for kernel in level for part in kernel.parts()]
        if not level:
            return tuple(kernels)
    raise InputError(f"kernels can be nested at most {MAX_DEPTH} deep")


def add(a: Kernel, b: Kernel | float) -> Kernel:
    terms = _opened(a)
    if isinstance(b, Kernel):
        terms += _opened(b)
    else:
        terms.append((check_number("a constant added to a kernel", b, at_least=0), Constant()))
    return _sum(terms)


def scale(kernel: Kernel, factor: float) -> Kernel:
    factor = check_number("a kernel's weight", factor, at_least=0)
    return _sum([(factor * weight, part) for weight, part in _opened(kernel)])


def multiply(a: Kernel, b: Kernel) -> Kernel:
    factors: list[Kernel] = []
    for kernel in (a, b):
        is_open = isinstance(kernel, Product) and not kernel.normalize
        factors += kernel.parts() if is_open else [kernel]
    return Product(factors)


def power(kernel: Kernel, exponent: int) -> Kernel:
    return Power(kernel, exponent=exponent)


Kernel.operators = Operators(add, scale, multiply, power)


def _opened(kernel: Kernel) -> list[tuple[float, Kernel]]:
    if isinstance(kernel, Sum) and not kernel.normalize:
        return list(zip(kernel.weights, kernel.kernels, strict=True))
    return [(1.0, kernel)]


def _sum(terms: list[tuple[float, Kernel]]) -> Kernel:
    """One flat sum with at most one constant, which comes last and is never 0."""
    constant = sum(weight for weight, kernel in terms if isinstance(kernel, Constant))
    terms = [term for term in terms if not isinstance(term[1], Constant)]
    if constant:
        terms.append((constant, Constant()))
    if len(terms) == 1 and terms[0][0] == 1.0:
        return terms[0][1]
    return Sum([kernel for _, kernel in terms], weights=[weight for weight, _ in terms])


def write(kernel: Kernel, spell: Callable[[Kernel], str], normalized: str) -> str:
    """A kernel as a formula that builds an equal one.

    `spell` writes the kernels that are not sums, products or powers, and `normalized` is the
    template for a formula that is normalised.
    """

    def operand(part: Kernel, *looser: type) -> str:
        text = write(part, spell, normalized)
        return f"({text})" if isinstance(part, looser) and not part.normalize else text

    def term(weight: float, part: Kernel) -> str:
        if isinstance(part, Constant):
            return repr(weight)
        return (
            operand(part, Sum) if weight == 1.0 else f"{weight!r} * {operand(part, Sum, Product)}"
        )

    if isinstance(kernel, Sum):
        text = " + ".join(map(term, kernel.weights, kernel.kernels))
    elif isinstance(kernel, Product):
        text = " * ".join(operand(part, Sum) for part in kernel.kernels)
    elif isinstance(kernel, Power):
        text = f"{operand(kernel.kernel, Composite)} ** {kernel.exponent}"
    else:
        return spell(kernel)
    return normalized.format(text) if kernel.normalize else text
