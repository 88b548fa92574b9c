"""What every kernel shares."""

from __future__ import annotations

import abc
import functools
import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
from river import base

from online_tk.features.fields import check_field_name
from online_tk.kernels.indexes.base import Index, NormalizedIndex, View
from online_tk.kernels.similarity import Similarity
from online_tk.utils.arrays import Floats
from online_tk.utils.errors import InputError, brief, check_count, check_flag, check_number
from online_tk.utils.threads import map_chunks

MAX_EXPONENT = 1_000


class Term(NamedTuple):
    """One term of a sum, for one example.

    K(a, b) is the sum over terms of `weight` · a's `scale` · b's `scale` · `kernel`(a, b). The
    scale is 1 unless the term is inside a normalised sum. `view` is what `kernel` sees.
    """

    weight: float
    kernel: Kernel
    view: View
    scale: float


class Operators(NamedTuple):
    """What `+`, `*` and `**` build. The results are kernels, so `algebra.py` supplies these."""

    add: Callable[[Kernel, Kernel | float], Kernel]
    scale: Callable[[Kernel, float], Kernel]
    multiply: Callable[[Kernel, Kernel], Kernel]
    power: Callable[[Kernel, int], Kernel]


class Kernel(base.Base, abc.ABC):
    """A similarity between two examples that is an inner product in some space.

    Kernels never change. They combine with `+`, `*` and `**`, with each other and with numbers,
    and whatever might not give a kernel is refused.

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
    operators: ClassVar[Operators]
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
        if isinstance(xs, (str, dict)) or not isinstance(xs, Iterable):
            raise InputError(f"expected a list of examples, found {brief(xs)}")
        views = []
        for number, x in enumerate(xs):
            try:
                views.append(self.view(x))
            except InputError as error:
                raise InputError(f"example {number}: {error}") from None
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
        if not isinstance(other, (Kernel, numbers.Real, float)):
            return NotImplemented
        return self.operators.add(self, other)

    def __radd__(self, other: float) -> Kernel:
        return self.__add__(other)

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return self.operators.multiply(self, other)
        if not isinstance(other, (numbers.Real, float)):
            return NotImplemented
        return self.operators.scale(self, other)

    def __rmul__(self, other: float) -> Kernel:
        return self.__mul__(other)

    def __truediv__(self, other: float) -> Kernel:
        return self * (1.0 / check_number("a kernel's divisor", other, above=0))

    def __pow__(self, exponent: int) -> Kernel:
        exponent = check_exponent("a kernel's exponent", exponent)
        return self if exponent == 1 else self.operators.power(self, exponent)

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
        if isinstance(similarity := getattr(self, "similarity", None), Similarity):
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

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        shown = (f"{name}={_one_line(value)}" for name, value in self.chosen_arguments().items())
        return f"{type(self).__name__}({', '.join(shown)})"

    def __str__(self) -> str:
        return repr(self)

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self):
            raise AttributeError(f"a kernel cannot be changed: use clone({{{name!r}: ...}})")
        if name == "normalize":  # The two arguments that all kernels share are checked here.
            value = check_flag(name, value)
        elif name == "on":
            value = check_field_name(value)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a kernel cannot be changed")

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
    if check_count(name, whole) > MAX_EXPONENT:
        raise InputError(f"{name} must be at most {MAX_EXPONENT:,}, not {brief(value)}")
    return int(whole)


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
