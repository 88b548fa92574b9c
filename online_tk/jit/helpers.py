"""Functions that only compiled code calls, compiled as cheaply as numba allows.

Left to itself, numba optimises each function and makes machine code of it, and then does both again
inside every caller, all the way up; it also starts afresh for each set of options among the
callers. Here a helper is translated once for each mix of argument types, and is optimised only as a
part of the function that Python calls.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.cpu import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class _LinkOnly(JITCodeLibrary):
    """Code that is only ever linked into other code.

    Were numba to rename these steps, they would merely run again.
    """

    attributes: tuple[str, ...] = ()  # LLVM's, for the function.

    def add_ir_module(self, module: Any) -> None:
        # Once the module is parsed, older llvmlite would give them to the returned value instead.
        for function in module.functions:
            for attribute in () if function.is_declaration else self.attributes:
                function.attributes.add(attribute)
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _ShortPipeline(compiler.Compiler):
    """Without two slow passes: one for nested functions, and one that fuses array formulas."""

    def define_pipelines(self) -> Any:
        code = self.state.func_id.code
        needless = {"nopython_rewrites"}
        if not any(map(inspect.iscode, code.co_consts)):
            needless.add("inline_closure_likes")
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [step for step in passes.passes if step[0].name() not in needless]
        passes.finalize()
        return [passes]


def register_helper(
    function: Callable[..., Any],
    *,
    inline: bool,
    allocates: bool,
    fastmath: set[str] | None = None,
    attributes: tuple[str, ...] = (),
) -> None:
    """Let compiled code call a function. One that is inlined takes its caller's `fastmath`."""
    parameters = inspect.signature(function)

    @functools.cache
    def translated(argument_types: tuple[Any, ...], math: frozenset[str]) -> Any:
        flags: Any = compiler.Flags()
        flags.no_compile = True
        flags.no_cpython_wrapper = True
        flags.no_cfunc_wrapper = True
        flags.error_model = "numpy"
        flags.forceinline = inline
        flags.nrt = allocates
        flags.fastmath = FastMathOptions(set(math))
        target = cpu_target.target_context
        library = _LinkOnly(target.codegen(), function.__name__)
        library.attributes = attributes
        pipeline = _ShortPipeline(
            cpu_target.typing_context, target, library, argument_types, None, flags, {}
        )
        return pipeline.compile_extra(function)

    def for_caller(argument_types: Any) -> Any:
        inherited = ConfigStack.top_or_none().fastmath
        math = fastmath or (inherited.flags if inherited and inline else ())
        return translated(tuple(argument_types), frozenset(math))

    class Template(AbstractTemplate):
        key = staticmethod(function)

        def generic(self, args: Any, kwargs: Any) -> Any:
            given = parameters.bind(*args, **kwargs).arguments
            argument_types = [
                types.unliteral(given[name]) if name in given else types.Omitted(parameter.default)
                for name, parameter in parameters.parameters.items()
            ]
            return for_caller(argument_types).signature.replace(pysig=parameters)

    infer_global(function, types.Function(Template))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = for_caller(signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)
