"""Kernels as text, such as `0.5*sptk(on=lct) + sst(on=grct) * poly(degree=3, on=bow)`.

sum       = product {"+" product}
product   = power {("*" | "/") power}
power     = atom ["**" power]
atom      = number | "(" sum ")" | name ["(" [arguments] ")"]
arguments = (sum | value | name "=" value) {"," name "=" value} [","]
value     = number | word | quoted text | "(" value {"," value} ")"
"""

from __future__ import annotations

import contextlib
import difflib
import math
import operator
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from online_tk.kernels.algebra import write
from online_tk.kernels.base import Kernel, defaults
from online_tk.kernels.names import KERNELS
from online_tk.utils.errors import InputError, brief
from online_tk.utils.text import printable

MAX_LENGTH = 10_000
MAX_NESTING = 30

_WORD = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
    |(?P<word>{_WORD})
    |(?P<quoted>"[^"]*"|'[^']*')
    |(?P<sign>\*\*|\S)""",
    re.VERBOSE,
)
_CONSTANTS = {"true": True, "false": False, "none": None}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}
_HINTS = {
    "-": ": kernels cannot be subtracted or negated",
    "^": ": write a power with **",
    '"': ": the quote is not closed",
    "'": ": the quote is not closed",
}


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
    parser = _Parser(text, similarity)
    kernel = parser.kernel(on)
    parser.expect("", "an operator")
    return kernel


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
        return f"({', '.join(map(_spell_value, value))})"
    if not isinstance(value, str):
        return printable(value).lower()
    if re.fullmatch(_WORD, value) and value.lower() not in _CONSTANTS:
        return printable(value)
    return printable(f'"{value}"' if "'" in value else f"'{value}'")


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


class _Parser:
    """Recursive descent, with a method for each rule. `on` is the default field at that point."""

    def __init__(self, text: str, similarity: Any) -> None:
        self._tokens = [
            _Token(match.lastgroup or "", match[0], match.start() + 1)
            for match in _TOKEN.finditer(text)
        ]
        self._tokens += [_Token("end", "", len(text) + 1)] * 2
        self._place = 0
        self._depth = 0
        self._similarity = similarity

    @property
    def _next(self) -> _Token:
        return self._tokens[self._place]

    def _take(self) -> _Token:
        self._place += 1
        return self._tokens[self._place - 1]

    def _accept(self, *texts: str) -> _Token | None:
        return self._take() if self._next.text in texts else None

    def expect(self, text: str, wanted: str) -> None:
        if not self._accept(text):
            raise self._unexpected(wanted)

    def _unexpected(self, wanted: str) -> InputError:
        text = self._next.text
        found = brief(text) if text else "the end"
        return _error(self._next, f"expected {wanted}, found {found}{_HINTS.get(text, '')}")

    @contextlib.contextmanager
    def _nested(self, token: _Token) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise _error(token, f"this is nested more than {MAX_NESTING} deep")
        yield
        self._depth -= 1

    def kernel(self, on: Hashable) -> Kernel:
        first = self._next
        value = self._sum(on)
        if not isinstance(value, Kernel):
            raise _error(first, "expected a kernel, found only a number")
        return value

    def _sum(self, on: Hashable) -> Kernel | float:
        value = self._product(on)
        while sign := self._accept("+"):
            value = _apply(sign, value, self._product(on))
        return value

    def _product(self, on: Hashable) -> Kernel | float:
        value = self._power(on)
        while sign := self._accept("*", "/"):
            value = _apply(sign, value, self._power(on))
        return value

    def _power(self, on: Hashable) -> Kernel | float:
        value = self._atom(on)
        if sign := self._accept("**"):
            with self._nested(sign):
                value = _apply(sign, value, self._power(on))
        return value

    def _atom(self, on: Hashable) -> Kernel | float:
        if self._next.kind == "number":
            return float(self._number())
        if self._next.kind == "word":
            return self._call(self._take(), on)
        opening = self._next
        self.expect("(", "a kernel or a number")
        with self._nested(opening):
            value = self._sum(on)
        self.expect(")", "an operator or ')'")
        return value

    def _call(self, name: _Token, on: Hashable) -> Kernel:
        word = name.text.lower()
        if word in ("normalize", "normalise"):
            self.expect("(", "'(' and a kernel")
            with self._nested(name):
                kernel = self.kernel(on)
            self.expect(")", "an operator or ')'")
            return kernel.normalized()
        if word not in KERNELS:
            choices = _choices(word, [*KERNELS, "normalize"])
            raise _error(name, f"there is no kernel {brief(name.text)}; {choices}")

        usual = defaults(KERNELS[word])
        arguments: dict[str, Any] = {}
        if self._accept("("):
            with self._nested(name):
                arguments = self._arguments(word, [key for key in usual if key != "similarity"])
        if "kernel" in usual and "kernel" not in arguments:
            raise _error(name, f"{word} needs a kernel for its items, as in {word}(ptk)")
        if "similarity" in usual:
            if self._similarity is None:
                raise _error(name, f"{word} needs a word similarity, such as word vectors")
            arguments["similarity"] = self._similarity
        if usual["on"] is None:
            arguments.setdefault("on", on)
        try:
            return KERNELS[word](**arguments)
        except InputError as error:
            raise _error(name, f"{word}: {error}") from None

    def _arguments(self, word: str, parameters: list[str]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        while not self._accept(")"):
            token = self._next
            if token.kind == "word" and self._tokens[self._place + 1].text == "=":
                self._place += 2
                key = "lam" if token.text == "lambda" else token.text
            elif arguments or token.kind == "end":
                raise self._unexpected("name=value or ')'")
            else:
                key = parameters[0]
            if key not in parameters:
                choices = _choices(key, parameters)
                raise _error(token, f"{word} has no parameter {brief(key)}; {choices}")
            if key in arguments:
                raise _error(token, f"{key} is given twice")
            # The default field holds a forest's list, so it is not for the kernel of the items.
            arguments[key] = self.kernel(None) if key == "kernel" else self._value()
            if self._next.text != ")":
                self.expect(",", "',' or ')'")
        return arguments

    def _value(self) -> Any:
        if opening := self._accept("("):
            values = []
            with self._nested(opening):
                while not self._accept(")"):
                    values.append(self._value())
                    if self._next.text != ")":
                        self.expect(",", "',' or ')'")
            return tuple(values)
        if self._next.kind == "quoted":
            return self._take().text[1:-1]
        if self._next.kind == "word":
            text = self._take().text
            return _CONSTANTS.get(text.lower(), text)
        sign = -1 if self._accept("-") else 1
        if self._next.kind != "number":
            raise self._unexpected("a value")
        return sign * self._number()

    def _number(self) -> float:
        token = self._take()
        number = float(token.text)
        if not math.isfinite(number):
            raise _error(token, "this number is too large")
        return int(token.text.lstrip("0") or 0) if token.text.isdigit() else number


def _apply(sign: _Token, left: Kernel | float, right: Kernel | float) -> Kernel | float:
    if isinstance(right, Kernel) and sign.text in ("/", "**"):
        raise _error(sign, f"expected a number after {sign.text}, found a kernel")
    try:
        return _OPERATORS[sign.text](left, right)
    except InputError as error:
        raise _error(sign, str(error)) from None
    except ArithmeticError:
        raise _error(sign, "the result is not a finite number") from None


def _choices(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word[:50], list(known), 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"


def _error(token: _Token, message: str) -> InputError:
    return InputError(f"kernel expression, column {token.column}: {message}")
