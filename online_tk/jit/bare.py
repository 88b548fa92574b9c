"""Bare arrays: what compiled loops index in place of numpy's arrays.

To numba an array is seven or more values and a reference count, and every index may be negative.
That makes each access slow to compile and each call slow to make. A bare array is an address and a
shape. It has `a[i]` or `a[i, j]`, with no negative index, `len(a)` and `a.shape`. Whatever it holds
is read as int64 or float64, so a function is compiled for one mix of types.

It does not own its memory: `keep` an array that was made in compiled code until the last use of
its bare form. `NUMBA_BOUNDSCHECK=1` checks every index. In Python a bare array is the array itself.

Each array that Python passes to compiled code costs about as much as a short loop. So arrays that
last go in as a `Bundle`, which is one integer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from llvmlite import ir
from numba import config, from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr
from numba.core.typing.templates import infer_global as infer
from numba.extending import lower_builtin, lower_getattr, models, register_model, type_callable
from numpy.typing import NDArray

A = TypeVar("A", bound=NDArray[Any])
B = TypeVar("B", bound=NDArray[Any] | bytes)
T = TypeVar("T", bound=tuple[Any, ...])
Handle = Any  # The address of a bundle's table or, where nothing is compiled, its arrays.

LINE = 8  # The float64 values in a cache line.


def bare(array: B) -> B:
    """The bare form of bytes, or of a C-contiguous array with one or two axes."""
    return array


def piece(array: A, start: int, length: int) -> A:
    """`length` entries from `start`, counted flat, of a bare array."""
    return array.reshape(-1)[start : start + length]  # type: ignore[return-value]


def grid(array: A, start: int, n_rows: int, n_columns: int) -> A:
    """A `piece`, as rows and columns."""
    return piece(array, start, n_rows * n_columns).reshape(n_rows, n_columns)  # type: ignore[return-value]


def keep(array: NDArray[Any]) -> None:
    """Keep an array's memory from being freed before this point."""


def add_line(target: A, to: int, factor: float, source: A, start: int) -> None:
    """Add `factor` times LINE numbers of `source`, counted flat, to as many of `target`.

    Both have one type of float. LLVM unrolls a loop this short into scalar code, so the vector form
    is spelled out below.
    """
    target[to : to + LINE] += factor * source.ravel()[start : start + LINE]


def prefetch(array: NDArray[Any], at: int) -> None:
    """Start to load the entry that is at this place, counted flat, into the processor's cache."""


class Bundle(Generic[T]):
    """A named tuple of arrays, or of such tuples, with a `handle` that lasts as long as this does.

    Compiled code gets their bare forms from it, through the `opener` of that kind of tuple.
    """

    def __init__(self, arrays: T) -> None:
        leaves = _leaves(arrays)
        if _forms(leaves) != _FORMS[type(arrays)]:
            raise TypeError(f"compiled code expects other arrays in a {type(arrays).__name__}")
        self.arrays = arrays
        self._table = np.array([n for a in leaves for n in (a.ctypes.data, *a.shape)], np.int64)
        self.handle: Handle = arrays if _AS_PYTHON else self._table.ctypes.data

    def __reduce__(self) -> tuple[type, tuple[T]]:
        """A copy has addresses of its own."""
        return Bundle, (self.arrays,)


def opener(like: T) -> Callable[[Handle], T]:
    """The function from a handle to bare arrays, for bundles with the types and axes of `like`."""
    _FORMS[type(like)] = _forms(_leaves(like))
    kind = _kind_of(like)

    def opened(handle: Handle) -> T:
        return handle

    @lower_builtin(opened, types.int64)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(builder.inttoptr(args[0], context.get_value_type(kind).as_pointer()))

    type_callable(opened)(lambda _: lambda handle: kind)
    return opened


_FORMS: dict[type, list[tuple[Any, ...]]] = {}
_AS_PYTHON: bool = vars(config)["DISABLE_JIT"]


def _leaves(arrays: Any) -> list[NDArray[Any]]:
    return [a for part in arrays for a in (_leaves(part) if isinstance(part, tuple) else [part])]


def _forms(leaves: list[NDArray[Any]]) -> list[tuple[Any, ...]]:
    return [(array.dtype, array.ndim, array.flags.c_contiguous) for array in leaves]


def _kind_of(like: Any) -> Any:
    if isinstance(like, tuple):
        return types.BaseTuple.from_types(list(map(_kind_of, like)), type(like))
    return _Bare(from_dtype(like.dtype), like.ndim)


# The rest tells numba the type of each operation, and the instructions that it stands for.

_INDEX = ir.IntType(64)
_PAIR = types.UniTuple(types.int64, 2)


class _Bare(types.Type):
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype = dtype
        self.ndim = ndim
        self.value = types.float64 if isinstance(dtype, types.Float) else types.int64
        self.index = types.int64 if ndim == 1 else _PAIR
        super().__init__(f"bare({dtype}, {ndim})")

    def takes(self, index: Any) -> bool:
        indexes = getattr(index, "types", [index])
        return len(indexes) == self.ndim and all(isinstance(i, types.Integer) for i in indexes)


@register_model(_Bare)
class _Model(models.PrimitiveModel):
    """One value, which holds the address and then the length of each axis."""

    def __init__(self, manager: Any, kind: _Bare) -> None:
        address = manager.lookup(kind.dtype).get_data_type().as_pointer()
        super().__init__(manager, kind, ir.LiteralStructType([address, *[_INDEX] * kind.ndim]))


def _typed(function: Any, rule: Callable[..., Any]) -> None:
    """`rule` gives the signature for a call whose first argument is a bare array, or None."""

    @infer(function)
    class Template(AbstractTemplate):
        def generic(self, args: Any, kwargs: Any) -> Any:
            return rule(*args) if args and isinstance(args[0], _Bare) else None


_typed(len, lambda a: types.int64(a))
_typed(operator.getitem, lambda a, i: a.value(a, a.index) if a.takes(i) else None)
_typed(operator.setitem, lambda a, i, _: types.void(a, a.index, a.value) if a.takes(i) else None)
_typed(piece, lambda a, *_: _Bare(a.dtype, 1)(a, types.int64, types.int64))
_typed(grid, lambda a, *_: _Bare(a.dtype, 2)(a, types.int64, types.int64, types.int64))
_typed(add_line, lambda a, i, x, b, j: types.void(a, types.int64, types.float64, b, types.int64))
_typed(prefetch, lambda a, _: types.void(a, types.int64))


@type_callable(bare)
def _type_bare(_: Any) -> Any:
    def typer(array: Any) -> Any:
        fits = isinstance(array, types.Buffer) and array.layout == "C" and array.ndim in (1, 2)
        return _Bare(array.dtype, array.ndim) if fits else None

    return typer


@type_callable(keep)
def _type_keep(_: Any) -> Any:
    return lambda array: types.void


@infer_getattr
class _Attributes(AttributeTemplate):
    key = _Bare

    def resolve_shape(self, kind: _Bare) -> Any:
        return types.UniTuple(types.int64, kind.ndim)


def _shape(builder: Any, kind: _Bare, array: Any) -> list[Any]:
    return [builder.extract_value(array, 1 + axis) for axis in range(kind.ndim)]


def _at(builder: Any, array: Any, offset: Any) -> Any:
    return builder.gep(builder.extract_value(array, 0), [offset], inbounds=True)


def _entry(context: Any, builder: Any, kind: _Bare, array: Any, index: Any) -> Any:
    indexes = [index] if kind.ndim == 1 else cgutils.unpack_tuple(builder, index)
    if context.enable_boundscheck:
        for i, length in zip(indexes, _shape(builder, kind, array), strict=True):
            cgutils.do_boundscheck(context, builder, i, length)
    if kind.ndim == 2:
        index = builder.add(builder.mul(indexes[0], builder.extract_value(array, 2)), indexes[1])
    return _at(builder, array, index)


def _stretch(context: Any, builder: Any, kind: _Bare, array: Any, start: Any, size: Any) -> Any:
    """The address of `size` entries from `start`, counted flat."""
    if context.enable_boundscheck:
        total, *columns = _shape(builder, kind, array)
        limit = builder.add(builder.mul(total, *columns) if columns else total, _INDEX(1))
        cgutils.do_boundscheck(context, builder, start, limit)
        cgutils.do_boundscheck(context, builder, builder.add(start, size), limit)
    return _at(builder, array, start)


@lower_builtin(bare, types.Buffer)
def _lower_bare(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    return cgutils.make_anonymous_struct(builder, [array.data, *shape])


@lower_builtin(piece, _Bare, types.int64, types.int64)
@lower_builtin(grid, _Bare, types.int64, types.int64, types.int64)
def _lower_piece(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, start, *shape = args
    size = builder.mul(*shape) if len(shape) == 2 else shape[0]
    address = _stretch(context, builder, signature.args[0], array, start, size)
    return cgutils.make_anonymous_struct(builder, [address, *shape])


@lower_builtin(keep, types.Array)
def _lower_keep(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_dummy_value()


@lower_builtin(len, _Bare)
def _lower_len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


@lower_getattr(_Bare, "shape")
def _lower_shape(context: Any, builder: Any, kind: _Bare, array: Any) -> Any:
    return cgutils.pack_array(builder, _shape(builder, kind, array))


@lower_builtin(operator.getitem, _Bare, types.Any)
def _lower_read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    value = context.unpack_value(builder, kind.dtype, _entry(context, builder, kind, *args))
    return context.cast(builder, value, kind.dtype, kind.value)


@lower_builtin(operator.setitem, _Bare, types.Any, types.Any)
def _lower_write(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    value = context.cast(builder, args[2], kind.value, kind.dtype)
    context.pack_value(builder, kind.dtype, value, _entry(context, builder, kind, *args[:2]))
    return context.get_dummy_value()


@lower_builtin(add_line, _Bare, types.int64, types.float64, _Bare, types.int64)
def _lower_add_line(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    dtype = signature.args[0].dtype
    line = ir.VectorType(context.get_value_type(dtype), LINE)
    factor = context.cast(builder, args[2], types.float64, dtype)

    def address(k: int) -> Any:
        first = _stretch(context, builder, signature.args[k], args[k], args[k + 1], _INDEX(LINE))
        return builder.bitcast(first, line.as_pointer())

    factors = ir.Constant(line, None)
    for lane in range(LINE):
        factors = builder.insert_element(factors, factor, ir.IntType(32)(lane))
    scaled = builder.fmul(factors, builder.load(address(3), align=4))
    target = address(0)
    builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)
    return context.get_dummy_value()


@lower_builtin(prefetch, _Bare, types.int64)
def _lower_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    address = builder.bitcast(_at(builder, *args), cgutils.voidptr_t)
    flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # For reading, to be kept, of data.
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in (address, *flags)])
    intrinsic = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(intrinsic, [address, *flags])
    return context.get_dummy_value()
