"""A multiply-add over one cache line, in vector instructions.

LLVM unrolls a loop this short into scalar code, so the vector form is spelled out.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from online_tk.arrays import Floats
from online_tk.dag.layout import NARROW


def add_line(target: Floats, to: int, factor: float, source: Floats, start: int) -> None:
    """Add `factor` times NARROW numbers of `source`, counted flat, to as many of `target`."""
    target[to : to + NARROW] += factor * source.ravel()[start : start + NARROW]


@intrinsic
def _add_line(_: Any, target: Any, to: Any, factor: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        line = ir.VectorType(ir.DoubleType(), NARROW)

        def address(array: int, offset: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, values[array]).data
            return builder.bitcast(builder.gep(data, [values[offset]]), line.as_pointer())

        factors = ir.Constant(line, None)
        for lane in range(NARROW):
            factors = builder.insert_element(factors, values[2], ir.IntType(32)(lane))
        scaled = builder.fmul(factors, builder.load(address(3, 4), align=8))
        place = address(0, 1)
        builder.store(builder.fadd(builder.load(place, align=8), scaled), place, align=8)

    return types.void(target, types.intp, types.float64, source, types.intp), generate


_LEAN: Any = {"forceinline": True, "_nrt": False}


@overload(add_line, jit_options=_LEAN)
def _compiled(target, to, factor, source, start):  # type: ignore[no-untyped-def]
    return lambda target, to, factor, source, start: _add_line(target, to, factor, source, start)
