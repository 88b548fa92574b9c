"""A tree as its labels and arities in preorder, and the bracket syntax to and from those."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from itertools import islice

from online_tk.utils.errors import InputError, brief
from online_tk.utils.unicode import nfc

MAX_TREE = 2_000_000
# A tree kernel takes less: see `check_fits`.
MAX_NODES = 20_000
MAX_CHILDREN = 5_000

SPACE = " \t\n\r\f\v"
_SPECIAL = rf"[(){SPACE}\\]"
_LABEL = rf"(?:[^(){SPACE}\\]++|\\{_SPECIAL}?+)++"
# An opening bracket and the label after it make one token.
_TOKEN = re.compile(rf"\([{SPACE}]*+(?:{_LABEL})?+|\)|{_LABEL}")
_ESCAPED = re.compile(rf"\\({_SPECIAL})")
_TO_ESCAPE = re.compile(rf"[(){SPACE}]|\\(?={_SPECIAL}|\Z)")
_MAX_TOKENS = 2 * MAX_TREE + 2
_SHORT = 8 * MAX_NODES
_ESCAPED_CLOSE = re.compile(r"(?<!\\)(?:\\\\)*+\\\)")
_BACKSLASH = r"this backslash makes the bracket part of a label; write the word \ as \\"
_EMPTY = "a bracket has no label: this is the empty tree that a parser prints when it fails"
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOT_TEXT = "holds a lone surrogate, the sign of text that was decoded wrongly"
TREE_TOO_LARGE = f"the tree has more than {MAX_TREE:,} nodes, which is the limit"


class BracketError(InputError):
    """A fault in bracketed text, with its offset so that a reader can name the place in a file."""

    def __init__(self, cause: str, text: str, offset: int) -> None:
        self.cause, self.text, self.offset = cause, text, offset
        line = text.count("\n", 0, offset) + 1
        column = offset - text.rfind("\n", 0, offset)
        super().__init__(f"line {line}, column {column}: {cause}")

    def __reduce__(self) -> tuple[type, tuple[str, str, int]]:
        return BracketError, (self.cause, self.text, self.offset)


def check_size(n_nodes: int) -> None:
    if n_nodes > MAX_TREE:
        raise InputError(TREE_TOO_LARGE)


def normalize(label: str) -> str:
    """The label in form NFC. One that no file could hold is refused."""
    if label.isascii():
        return label
    if _SURROGATE.search(label):
        raise InputError(f"the label {brief(label)} {_NOT_TEXT}")
    return nfc(label)


def parse(text: str) -> tuple[list[str], list[int]]:
    """Read one bracketed tree."""
    # str.split is quick, but splits as the syntax does only where all white space is plain.
    if len(text) < _SHORT and text.isprintable() and "\\" not in text and "( " not in text:
        tokens = text.replace("(", " (").replace(")", " ) ").split()
    else:
        matches = islice(_TOKEN.finditer(text), _MAX_TOKENS + 1)
        tokens = [t if t[0] != "(" else "(" + t[1:].lstrip(SPACE) for m in matches if (t := m[0])]
    if len(tokens) > _MAX_TOKENS:
        raise BracketError(TREE_TOO_LARGE, text, 0)

    labels, arities = _nest(tokens, text)
    _unwrap(labels, arities)
    if "" in labels:
        nameless = [i for i, token in enumerate(tokens) if token == "("]
        is_empty = not any(labels[1:]) and not arities[-1]
        cause = _EMPTY if is_empty else "a bracket has no label"
        raise _fault(cause, text, nameless[-labels.count("")])
    if "\\" in text:
        labels = list(map(unescape, labels))
    if not text.isascii():
        if surrogate := _SURROGATE.search(text):
            raise BracketError(f"a label {_NOT_TEXT}", text, surrogate.start())
        labels = [nfc(label) for label in labels]
    if len(labels) > MAX_TREE:
        raise BracketError(TREE_TOO_LARGE, text, 0)
    return labels, arities


def _unwrap(labels: list[str], arities: list[int]) -> None:
    """Drop the unlabelled brackets that treebanks put around a tree, or just under its root."""
    wrappers = 0
    while arities[wrappers] == 1 and not labels[wrappers + 1] and arities[wrappers + 1]:
        wrappers += 1
    if wrappers:
        del labels[1 : wrappers + 1], arities[:wrappers]
    if not labels[0] and arities[0] == 1:
        del labels[0], arities[0]
    elif not labels[0] and arities[0] > 1:
        labels[0] = "ROOT"


def _nest(tokens: list[str], text: str) -> tuple[list[str], list[int]]:
    if not tokens or tokens[0][0] != "(":
        raise _fault(f"expected a tree in brackets, found {brief(text.strip())}", text, 0)
    rest = iter(tokens)
    labels = [next(rest)[1:]]
    arities = [0]
    node = 0  # The innermost open node.
    above: list[int] = []
    for token in rest:
        if token == ")":
            if not above:
                break
            node = above.pop()
            continue
        arities[node] += 1
        if token[0] == "(":
            above.append(node)
            node = len(labels)
            token = token[1:]
        labels.append(token)
        arities.append(0)
    else:
        cause = f"the tree ends with {len(above) + 1} bracket(s) still open"
        if escaped := _ESCAPED_CLOSE.search(text):
            raise BracketError(f"{cause}: {_BACKSLASH}", text, escaped.end() - 2)
        raise BracketError(cause, text, len(text.rstrip(SPACE)))
    if extra := list(rest):
        cause = f"{brief(extra[0])} follows the end of the tree"
        hint = r" (write a bracket inside a label as \( or \))"
        raise _fault(cause + hint, text, len(tokens) - len(extra))
    return labels, arities


def _fault(cause: str, text: str, token: int) -> BracketError:
    match = next(islice(_TOKEN.finditer(text), token, None), None)
    return BracketError(cause, text, match.start() if match else 0)


def escape(label: str) -> str:
    return _TO_ESCAPE.sub(r"\\\g<0>", label)


def unescape(label: str) -> str:
    return _ESCAPED.sub(r"\1", label)


def write(labels: Sequence[str], arities: Sequence[int]) -> str:
    """Write a tree so that `parse` reads it back."""
    if len(labels) == 1:
        return f"({escape(labels[0])})"
    parts: list[str] = []
    waiting: list[int] = []  # For each open node, the children still to come.
    for label, arity in zip(labels, arities, strict=True):
        if waiting:
            waiting[-1] -= 1
            parts.append(" ")
        if arity:
            parts.append("(")
            waiting.append(arity)
        parts.append(escape(label))
        while waiting and not waiting[-1]:
            waiting.pop()
            parts.append(")")
    return "".join(parts)


class FlatTree:
    """Each node's label and number of children, in preorder, `packed` for compiled code to read.

    First come the labels in UTF-8, each ended by a zero byte. A zero inside a label is the byte
    255, which UTF-8 never uses. Then come the arities and their count, in four bytes each.
    """

    __slots__ = ("n_nodes", "packed")

    n_nodes: int
    packed: bytes

    @property
    def labels(self) -> tuple[str, ...]:
        """They are decoded at each call, so a loop should ask once."""
        return tuple(decoded(self.packed[: -4 * self.n_nodes - 5]))

    @property
    def arities(self) -> tuple[int, ...]:
        return struct.unpack_from(f"<{self.n_nodes}i", self.packed, -4 * self.n_nodes - 4)

    def leaves(self) -> list[str]:
        """The labels of the leaves, from left to right."""
        return [label for label, n in zip(self.labels, self.arities, strict=True) if not n]

    def __len__(self) -> int:
        return self.n_nodes


def encoded(labels: Sequence[str]) -> bytes:
    """Labels as a packed tree has them, without the end of the last."""
    text = "\0".join(labels)
    if text.count("\0") < len(labels):
        return text.encode("utf-8", "surrogatepass")
    parts = (label.encode("utf-8", "surrogatepass") for label in labels)
    return b"\0".join(part.replace(b"\0", b"\xff") for part in parts)


def decoded(text: bytes) -> list[str]:
    if 255 not in text:
        return text.decode("utf-8", "surrogatepass").split("\0")
    parts = (part.replace(b"\xff", b"\0") for part in text.split(b"\0"))
    return [part.decode("utf-8", "surrogatepass") for part in parts]


def preorder(tree: FlatTree) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """Each node's label and number of children, in preorder."""
    return tree.labels, tree.arities


def subtree_sizes(tree: FlatTree) -> list[int]:
    """The number of nodes at and under each node, in preorder."""
    sizes: list[int] = []
    finished: list[int] = []
    for arity in reversed(tree.arities):
        size = 1
        for _ in range(arity):
            size += finished.pop()
        finished.append(size)
        sizes.append(size)
    sizes.reverse()
    return sizes
