"""Kernels as text, such as `0.5*sptk(on=lct) + sst(on=grct) * poly(degree=3, on=bow)`."""

from __future__ import annotations

import ast
import difflib
import math
import operator
import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from online_tk.kernels.base import Kernel, defaults, write
from online_tk.kernels.cross_pair import CrossPair
from online_tk.kernels.forest import Forest
from online_tk.kernels.lexical import Lexical
from online_tk.kernels.sequence import Sequence
from online_tk.kernels.smoothed import SPTK, SSTK
from online_tk.kernels.tree import PTK, SST, ST
from online_tk.kernels.vector import RBF, Linear, Polynomial
from online_tk.utils.errors import InputError, brief, located
from online_tk.utils.text import printable

MAX_LENGTH = 10_000

# A kernel's parameters are read from its constructor. Of two names, the first is printed.
KERNELS: dict[str, type[Kernel]] = {
    "st": ST,
    "sst": SST,
    "ptk": PTK,
    "sstk": SSTK,
    "sptk": SPTK,
    "sequence": Sequence,
    "lexical": Lexical,
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "forest": Forest,
    "cross_pair": CrossPair,
    "crosspair": CrossPair,
}

_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""([0-9.]+(?:[eE][+-]?[0-9]+)?|[-+*/(),=])|({_WORD}|"[^"]*"|'[^']*')|\S|\s"""
)
_CONSTANTS = {"true": True, "false": False, "none": None}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_HINTS = {"^": ": write a power with **", **dict.fromkeys("'\"", ": the quote is not closed")}


def parse_kernel(text: str, *, similarity: Any = None, on: Hashable = None) -> Kernel:
    """Build the kernel that `text` describes. Nothing in it is run as code.

    `similarity` goes to each kernel that needs one, and `on` to each that names no field.

    >>> parse_kernel("0.5*rbf(2, on=vector) + (linear + 1)**2", on="bow")
    0.5 * RBF(gamma=2.0, on='vector') + (Linear(on='bow') + 1.0) ** 2
    """
    if not isinstance(text, str):
        raise InputError(f"expected a kernel expression, found {brief(text)}")
    if len(text) > MAX_LENGTH:
        raise InputError(f"a kernel expression has at most {MAX_LENGTH:,} characters")
    text = text.strip()
    try:
        tree = ast.parse(_TOKEN.sub(_masked, text), mode="eval")
        return _Builder(text, similarity).kernel(tree.body, on)
    except SyntaxError as error:
        cause = error.msg.partition(". ")[0] if text else "it is empty"
        raise _error((error.offset or len(text) + 1) - 1, cause) from None
    except (RecursionError, MemoryError):
        raise _error(0, "it is nested too deeply") from None


def _masked(token: re.Match[str]) -> str:
    """Python sees a word or quoted text as a name of the same length: a field may be `class`."""
    if token[1] or token[2] or token[0].isspace():
        return token[1] or ("k" if token[2] else " ") * len(token[0])
    raise _error(token.start(), f"{brief(token[0])} has no meaning here{_HINTS.get(token[0], '')}")


def kernel_text(kernel: Kernel) -> str:
    """The expression for a kernel, safe to print. It leaves out the word similarity.

    >>> kernel_text(parse_kernel("normalize(poly(2,on='left bow')*linear+1)"))
    "normalize(poly(degree=2, on='left bow') * linear + 1.0)"
    """
    return write(kernel, _spell, "normalize({})")


def _spell(kernel: Kernel) -> str:
    kind = type(kernel)
    name = next((name for name in KERNELS if KERNELS[name] is kind), kind.__name__)
    arguments = [
        kernel_text(value) if key == "kernel" else f"{key}={_spell_value(value)}"
        for key, value in kernel.chosen_arguments().items()
        if key != "similarity"
    ]
    return f"{name}({', '.join(arguments)})" if arguments else name


def _spell_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spell_value, value))}{',' * (len(value) == 1)})"
    if not isinstance(value, str):
        return printable(value).lower()
    if re.fullmatch(_WORD, value) and value.lower() not in _CONSTANTS:
        return printable(value)
    return printable(f'"{value}"' if "'" in value else f"'{value}'")


class _Builder:
    """From Python's syntax tree to a kernel. `on` is the default field at that point."""

    def __init__(self, text: str, similarity: Any) -> None:
        self._text = text
        self._similarity = similarity

    def _source(self, node: ast.expr) -> str:
        return self._text[node.col_offset : node.end_col_offset]

    def kernel(self, node: ast.expr, on: Hashable) -> Kernel:
        value = self._operand(node, on)
        if not isinstance(value, Kernel):
            raise _error(node.col_offset, "expected a kernel, found only a number")
        return value

    def _operand(self, node: ast.expr, on: Hashable) -> Kernel | float:
        steps = []
        while isinstance(node, ast.BinOp):  # A long sum leans left, deeper than Python recurses.
            steps.append(node)
            node = node.left
        value: Kernel | float
        match node:
            case ast.Constant(value=int() | float()):
                value = float(self._value(node))
            case ast.Name():
                value = self._call(node, [], [], on)
            case ast.Call(func=ast.Name()):
                value = self._call(node.func, node.args, node.keywords, on)
            case ast.UnaryOp(op=ast.USub()):
                raise _error(node.col_offset, "kernels cannot be subtracted or negated")
            case _:
                found = brief(self._source(node))
                raise _error(node.col_offset, f"expected a kernel or a number, found {found}")
        for step in reversed(steps):
            value = _apply(step, value, self._operand(step.right, on))
        return value

    def _call(
        self, name: ast.expr, unnamed: list[ast.expr], named: list[ast.keyword], on: Hashable
    ) -> Kernel:
        word, at = self._source(name).lower(), name.col_offset
        if word in ("normalize", "normalise"):
            if len(unnamed) != 1 or named:
                raise _error(at, f"{word} takes one kernel, as in {word}(sst + ptk)")
            return self.kernel(unnamed[0], on).normalized()
        if word not in KERNELS:
            choices = _choices(word, [*KERNELS, "normalize"])
            raise _error(at, f"there is no kernel {brief(self._source(name))}; {choices}")
        usual = defaults(KERNELS[word])
        arguments = self._arguments(word, unnamed, named)
        if "kernel" in usual and "kernel" not in arguments:
            raise _error(at, f"{word} needs a kernel for its items, as in {word}(ptk)")
        if "similarity" in usual:
            if self._similarity is None:
                raise _error(at, f"{word} needs a word similarity, such as word vectors")
            arguments["similarity"] = self._similarity
        if usual["on"] is None:
            arguments.setdefault("on", on)
        with located(f"kernel expression, column {at + 1}: {word}"):
            return KERNELS[word](**arguments)

    def _arguments(
        self, word: str, unnamed: list[ast.expr], named: list[ast.keyword]
    ) -> dict[str, Any]:
        parameters = [key for key in defaults(KERNELS[word]) if key != "similarity"]
        if len(unnamed) > 1:
            raise _error(unnamed[1].col_offset, "expected name=value")
        given = [(parameters[0], node.col_offset, node) for node in unnamed]
        for keyword in named:
            key = self._text[keyword.col_offset :][: len(keyword.arg or "**")]
            given.append(("lam" if key == "lambda" else key, keyword.col_offset, keyword.value))
        arguments: dict[str, Any] = {}
        for key, at, node in given:
            if key not in parameters:
                choices = _choices(key, parameters)
                raise _error(at, f"{word} has no parameter {brief(key)}; {choices}")
            if key in arguments:
                raise _error(at, f"{key} is given twice")
            # The default field holds a forest's list, so it is not for the kernel of the items.
            arguments[key] = self.kernel(node, None) if key == "kernel" else self._value(node)
            if key == "stop_words" and isinstance(arguments[key], str):
                arguments[key] = (arguments[key],)  # To Python, `(the)` is no tuple.
        return arguments

    def _value(self, node: ast.expr) -> Any:
        text = self._source(node)
        match node:
            case ast.Tuple():
                return tuple(map(self._value, node.elts))
            case ast.Name() if re.fullmatch(_WORD, text):
                return _CONSTANTS.get(text.lower(), text)
            case ast.Name() if text[0] in "'\"" and text.index(text[0], 1) == len(text) - 1:
                return text[1:-1]
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float())):
                return -self._value(node.operand)
            case ast.Constant(value=int() | float() as number):
                if not math.isfinite(float(text)):
                    raise _error(node.col_offset, "this number is too large")
                return number
        raise _error(node.col_offset, f"expected a value, found {brief(text)}")


def _apply(node: ast.BinOp, left: Kernel | float, right: Kernel | float) -> Kernel | float:
    at, sign = node.right.col_offset, type(node.op)
    if sign is ast.Sub:
        raise _error(at, "kernels cannot be subtracted or negated")
    if sign not in _OPERATORS:
        raise _error(at, "the operators are +, *, / and **")
    if isinstance(right, Kernel) and sign in (ast.Div, ast.Pow):
        raise _error(at, "a divisor or an exponent must be a number, not a kernel")
    try:
        return _OPERATORS[sign](left, right)
    except InputError as error:
        raise _error(at, str(error)) from None
    except ArithmeticError:
        raise _error(at, "the result is not a finite number") from None


def _choices(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:50], list(known), 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _error(offset: int, message: str) -> InputError:
    return InputError(f"kernel expression, column {offset + 1}: {message}")
