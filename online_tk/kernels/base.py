"""What every kernel shares, and the kernels that `+`, `*` and `**` build.

A model file names those classes and their arguments, so both stay as they are.
"""

from __future__ import annotations

import abc
import functools
import inspect
import math
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self, TypeVar

import numpy as np
from river import base

from online_tk.features.fields import check_field_name, field, in_field, names
from online_tk.kernels.indexes.algebra import ConstantIndex, ProductIndex, SumIndex
from online_tk.kernels.indexes.base import Index, NormalizedIndex, View
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import (
    InputError,
    brief,
    check_count,
    check_flag,
    check_list,
    check_number,
    located,
)
from online_tk.utils.threads import map_chunks

MAX_EXPONENT = 1_000
MAX_PARTS = 1_000
MAX_DEPTH = 32

T = TypeVar("T")


class Term(NamedTuple):
    """One term of a sum, for one example.

    K(a, b) is the sum over terms of `weight` · a's `scale` · b's `scale` · `kernel`(a, b). The
    scale is 1 unless the term is inside a normalised sum. `view` is what `kernel` sees.
    """

    weight: float
    kernel: Kernel
    view: View
    scale: float


class Frozen(base.Base):
    """A part that never changes, so that copies of a model can share it."""

    def __deepcopy__(self, memo: object = None) -> Self:
        return self

    __copy__ = __deepcopy__

    def __str__(self) -> str:
        return repr(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            self.__delattr__(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{name} cannot be changed: use clone({{{name!r}: ...}})")


class Kernel(Frozen, abc.ABC):
    """A similarity between two examples that is an inner product in some space.

    Kernels never change. They combine with `+`, `*` and `**`, with each other and with numbers,
    and whatever might not give a kernel is refused.

    Parameters
    ----------
    normalize
        Whether to divide by the two examples' norms, so that K(x, x) = 1.
    on
        The field to read when an example is a dict. By default, the one that suits the kernel.

    Examples
    --------
    >>> from online_tk.kernels import RBF, Linear
    >>> kernel = 0.5 * RBF(on="vector") + (Linear(on="bow") + 1) ** 2
    >>> x = {"vector": [0.6, 0.8], "bow": {"who": 1, "wrote": 1}}
    >>> kernel(x, x), kernel.normalized()(x, x)
    (9.5, 1.0)
    >>> kernel.clone({"kernels": {0: {"gamma": 2}}})
    0.5 * RBF(gamma=2.0, on='vector') + (Linear(on='bow') + 1.0) ** 2
    """

    # A subclass says what it sees of an example (`view`) and builds the index that stores
    # supports for it (`raw_index`). Every value, even for a single pair, comes from that index.
    # It takes `normalize`, and stores each constructor argument once, under its own name.

    normalize: bool
    __array_ufunc__ = None  # Makes numpy's numbers leave `0.5 * kernel` to this class.

    @abc.abstractmethod
    def view(self, x: Any) -> View:
        """Check an example, and take from it all that this kernel looks at."""

    @abc.abstractmethod
    def raw_index(self) -> Index:
        """An empty index for the kernel before normalisation."""

    def is_view(self, view: Any) -> bool:
        """Whether a hashable value from a model file is one that `view` could have given.

        An index with compiled code checks no bounds, so its kernel must be strict here.
        """
        return True

    def new_index(self) -> Index:
        """An index with no supports."""
        index = self.raw_index()
        return NormalizedIndex(index) if self.normalize else index

    def __call__(self, a: Any, b: Any) -> float:
        """K(a, b). For many pairs, `gram` is much faster."""
        return float(self.gram_of([self.view(a)], [self.view(b)], 1)[0, 0])

    def gram(
        self, xs: Iterable[Any], zs: Iterable[Any] | None = None, *, threads: int | None = None
    ) -> Floats:
        """The matrix of K(x, z), with a row for each of `xs`; `zs` defaults to `xs`.

        It uses every core unless `threads` says how many.
        """
        rows = self.views(xs)
        if zs is not None:
            return self.gram_of(rows, self.views(zs), threads)
        matrix = self.gram_of(rows, rows, threads)
        for i in range(len(rows)):  # Rounding may differ between the two halves.
            matrix[i, :i] = matrix[:i, i]
        return matrix

    def views(self, xs: Iterable[Any]) -> list[View]:
        """The view of each example. An error says which one it was."""
        views = []
        for number, x in enumerate(check_list("xs", xs, "examples")):
            with located(f"example {number}"):
                views.append(self.view(x))
        return views

    def gram_of(self, rows: Sequence[View], columns: Sequence[View], threads: int | None) -> Floats:
        """The kernel's value for each pair of views."""
        index = self.new_index()
        for view in columns:
            index.append(index.probe(view))
        matrix = np.empty((len(rows), len(columns)))

        def fill(chunk: Sequence[int]) -> list[None]:
            for i in chunk:
                matrix[i] = index.compare(rows[i])[1]
            return []

        map_chunks(fill, range(len(rows)), threads)
        return matrix

    def normalized(self) -> Self:
        """This kernel divided by √K(a, a) · √K(b, b), and 0 where either is 0."""
        return self if self.normalize else self.clone({"normalize": True})

    def __add__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return _sum(_opened(self) + _opened(other))
        if not isinstance(other, (numbers.Real, float)):
            return NotImplemented
        constant = check_number("a constant added to a kernel", other, at_least=0)
        return _sum([*_opened(self), (constant, Constant())])

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return Product(_factors(self) + _factors(other))
        if not isinstance(other, (numbers.Real, float)):
            return NotImplemented
        factor = check_number("a kernel's weight", other, at_least=0)
        return _sum([(factor * weight, part) for weight, part in _opened(self)])

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: float) -> Kernel:
        return self * (1.0 / check_number("a kernel's divisor", other, above=0))

    def __pow__(self, exponent: int) -> Kernel:
        power = Power(self, exponent=exponent)
        return self if power.exponent == 1 else power

    def __sub__(self, other: object = None) -> NoReturn:
        raise InputError("kernels cannot be subtracted or negated: the result is not a kernel")

    __rsub__ = __neg__ = __sub__

    def summands(self) -> list[tuple[float, Kernel]]:
        """The weight and kernel of each of `terms`, which are the same for every example."""
        return [(1.0, self)]

    def terms(self, view: Any) -> list[Term]:
        """This kernel as a weighted sum of kernels that are not sums, given its view of x."""
        return [Term(1.0, self, view, 1.0)]

    def parts(self) -> tuple[Kernel, ...]:
        """The kernels that this one is directly made of."""
        return ()

    def check_valid(self) -> None:
        """Refuse a word similarity that is known to leave a learner nothing to converge to."""
        for part in self.parts():
            part.check_valid()
        similarity: Any = getattr(self, "similarity", None)
        if hasattr(similarity, "check_valid"):
            similarity.check_valid()

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, by name."""
        return {name: getattr(self, name) for name in defaults(type(self))}

    def chosen_arguments(self) -> dict[str, Any]:
        """The constructor's arguments that are not at their defaults."""
        usual = defaults(type(self))
        return {name: value for name, value in self.arguments().items() if value != usual[name]}

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """The same kernel with some parameters changed.

        For a parameter that is itself a kernel or a similarity, give another one or a dict of its
        changes. For the `kernels` of a sum or product, and a sum's `weights`, give all of them or
        a dict from positions to changes.
        """
        arguments = self.arguments()
        for name, change in (new_params or {}).items():
            if name not in arguments:
                raise InputError(
                    f"{type(self).__name__} has no parameter {brief(name)}; "
                    f"it has {', '.join(arguments)}"
                )
            arguments[name] = _changed(arguments[name], change)
        return type(self)(**arguments)

    def __repr__(self) -> str:
        shown = (f"{name}={_one_line(value)}" for name, value in self.chosen_arguments().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __setattr__(self, name: str, value: object) -> None:
        if name == "normalize":  # The two arguments that all kernels share are checked here.
            value = check_flag(name, value)
        elif name == "on":
            value = check_field_name(value)
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.arguments() == self.arguments()

    def __hash__(self) -> int:
        return hash(type(self))


def is_view(kernel: Kernel, view: object) -> bool:
    """Whether this has the form of the kernel's view of some example, and is within its limits."""
    try:
        hash(view)
        return kernel.is_view(view)
    except (TypeError, ValueError):
        return False


def check_kernel(kernel: object) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise InputError(f"kernel must be a kernel, such as kernels.PTK(), not {brief(kernel)}")
    return kernel


def check_exponent(name: str, value: Any) -> int:
    """Return `value` as an int, if a kernel to that power is always a kernel."""
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return check_count(name, whole, at_most=MAX_EXPONENT)


def read_field(
    x: Any, on: Hashable, read: Callable[[Any], T], holds: Callable[[Any], bool], what: str
) -> T | None:
    """`read` of the field `on`, or else of the one that `holds`. An absent field gives None."""
    if on is None and isinstance(x, Mapping):
        if x and all(value is None for value in x.values()):
            return None
        found = [name for name, value in x.items() if holds(value)]
        if len(found) > 1:
            raise InputError(f"several fields hold {what} ({names(found)}): choose one with `on`")
        if not found:
            raise InputError(f"no field holds {what}; the example has {names(x)}")
        on = found[0]
    value = field(x, on)
    try:
        return None if value is None else read(value)
    except InputError as error:
        raise in_field(x, on, error) from None


@functools.cache
def defaults(kind: type) -> dict[str, Any]:
    """Each constructor argument's default, in order; `inspect.Parameter.empty` if it has none."""
    return {name: p.default for name, p in inspect.signature(kind).parameters.items()}


def _changed(old: Any, change: Any) -> Any:
    match change:
        case (type() as kind, dict() as arguments):  # How River writes a part and its parameters.
            if type(old) is kind and isinstance(old, base.Base):
                return old.clone(arguments)
            return kind(**{name: _changed(None, value) for name, value in arguments.items()})
        case Mapping() if isinstance(old, base.Base):
            return old.clone(dict(change))
        case Mapping() if isinstance(old, tuple):
            for place in change:
                if place not in range(len(old)):
                    raise InputError(f"{brief(place)} is not a position from 0 to {len(old) - 1}")
            return tuple(_changed(v, change[i]) if i in change else v for i, v in enumerate(old))
    return change


def _one_line(value: object) -> str:
    return " ".join(line.strip() for line in repr(value).splitlines())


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

    kernels: tuple[Kernel, ...]

    def parts(self) -> tuple[Kernel, ...]:
        return self.kernels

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

    def raw_index(self) -> Index:
        return ProductIndex(self._part_indexes(), 1)


class Power(Composite):
    """K^exponent."""

    def __init__(self, kernel: Kernel, *, exponent: int, normalize: bool = False) -> None:
        self.kernels = check_parts([kernel])
        self.kernel = kernel
        self.exponent = check_exponent("a kernel's exponent", exponent)
        self.normalize = normalize

    def raw_index(self) -> Index:
        return ProductIndex(self._part_indexes(), self.exponent)


def check_parts(kernels: Any) -> tuple[Kernel, ...]:
    """Return the kernels as a tuple, if one more level on top of them is within the limits."""
    if not isinstance(kernels, (list, tuple)) or not kernels:
        raise InputError(f"expected a list of kernels, found {brief(kernels)}")
    level = list(map(check_kernel, kernels))
    count = 0
    for _ in range(MAX_DEPTH):
        count += len(level)
        if count > MAX_PARTS:
            raise InputError(f"a kernel can have at most {MAX_PARTS:,} parts")
        level = [part for kernel in level for part in kernel.parts()]
        if not level:
            return tuple(kernels)
    raise InputError(f"kernels can be nested at most {MAX_DEPTH} deep")


def _factors(kernel: Kernel) -> tuple[Kernel, ...]:
    return kernel.kernels if isinstance(kernel, Product) and not kernel.normalize else (kernel,)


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
