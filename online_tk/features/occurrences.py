"""Finding the features of a text and of a tree, each as a key that is the same in every process.

A key has 31 bits: four for the feature's kind, then 27 of a hash. Saved models hold keys, so
nothing that decides one may change.
"""

from __future__ import annotations

import unicodedata

import numpy as np
from numpy.typing import NDArray

from online_tk.jit.bare import bare, keep, piece
from online_tk.jit.compiled import compiled, int_at, lean_helper, lean_routine, routine
from online_tk.trees.tree import Tree

# One row for each occurrence of a feature: its key, and the two words or nodes that it is found at.
Found = NDArray[np.int32]

HASH_BITS = 27
WORD, WORD_PAIR, LETTERS, SHAPES, LABEL, EDGE, PRODUCTION = range(7)
CHAIN, SIBLINGS, HEADED, HEAD_PAIR, NUMBER = range(7, 12)

# What a character is to the tokeniser. A sign is a word by itself, as is each Chinese, Japanese or
# Korean character. A mark, such as an accent or an Indic vowel, leaves a word's shape as it is.
_SPACE, _UPPER, _LOWER, _DIGIT, _MARK, _SIGN, _WIDE = range(1, 8)
# For each code point met so far, its lower case times 8, plus the above.
_CHARACTERS = np.zeros(0x110000, np.int32)
# The states that hashes start from. They are far apart, so that no letter turns one into another.
_SPELLING, _TUPLE, _LENGTH = 0x51ED270B, 0x7F4A7C15, 0x3C6EF372


def in_text(text: str, tree: Tree | None = None) -> tuple[Found, NDArray[np.int32]]:
    """The features of a text and then of a tree, and the start and the end of each word.

    A tree's nodes are numbered in preorder.
    """
    found, spans = _found(*encoded(text, tree))
    return found.copy(), spans.copy()  # A slice would keep all the room.


def encoded(text: str, tree: Tree | None) -> tuple[bytes, NDArray[np.int32], bytes]:
    """What `find` takes."""
    codes = text.encode("utf-32-le", "surrogatepass")
    if not text.isascii():
        points = np.frombuffer(codes, "<u4")
        for code in set(points[_CHARACTERS[points] == 0].tolist()):
            _CHARACTERS[code] = _described(chr(code))
    return codes, _CHARACTERS, b"" if tree is None else tree.packed


def _described(character: str) -> int:
    category = unicodedata.category(character)
    if character.isspace() or category == "Cc":
        sort = _SPACE
    elif category == "Lo" and unicodedata.east_asian_width(character) == "W":
        sort = _WIDE
    elif category[0] == "L":
        sort = _UPPER if category in ("Lu", "Lt") else _LOWER
    else:
        sort = {"N": _DIGIT, "M": _MARK}.get(category[0], _MARK if category == "Cf" else _SIGN)
    return 8 * ord(character.lower()[0]) + sort


_CHARACTERS[:128] = [_described(chr(code)) for code in range(128)]


@lean_helper
def _mix(state: int, value: int) -> int:
    """32 bits of hash. No product passes 63 bits, so Python and compiled code agree."""
    state = ((state ^ value) * 0x2C1B3C6D + 0x9E3779B9) & 0xFFFFFFFF
    return state ^ (state >> 15)


@lean_helper
def _note(found: Found, n: int, kind: int, state: int, first: int, second: int) -> int:
    found[n, 0] = (kind << HASH_BITS) | (_mix(state, kind) >> (32 - HASH_BITS))
    found[n, 1] = first
    found[n, 2] = second
    return n + 1


@routine
def find(codes: bytes, characters: NDArray[np.int32], tree: bytes) -> tuple[Found, Found]:
    size = len(codes) // 4
    n_nodes = int_at(bare(tree), len(tree) - 4) if len(tree) else 0
    found = np.empty((6 * size + 3 + 7 * n_nodes, 3), np.int32)
    spans = np.empty((size, 2), np.int32)
    nodes = np.empty(5 * n_nodes, np.int64)
    n, n_words = _scan_text(bare(codes), bare(characters), bare(found), bare(spans))
    n = _scan_tree(bare(tree), n_nodes, bare(nodes), bare(found), n)
    keep(nodes)
    return found[:n], spans[:n_words]


@compiled
def _found(codes: bytes, characters: NDArray[np.int32], tree: bytes) -> tuple[Found, Found]:
    return find(codes, characters, tree)


@lean_routine
def _scan_text(
    codes: bytes, characters: NDArray[np.int32], found: Found, spans: NDArray[np.int32]
) -> tuple[int, int]:
    size = len(codes) // 4
    n = n_words = at = 0
    last_word = last_shape = last_shapes = 0
    while at < size:
        first_sort = characters[int_at(codes, 4 * at)] & 7
        if first_sort == _SPACE:
            at += 1
            continue
        start = at
        before = max(n_words - 1, 0)
        word = shape = _SPELLING
        last_sort = 0
        # The hashes of the word's last one, two and three letters. 32 marks each end.
        one = _mix(_SPELLING, 32)
        two = three = -1
        ended = False
        while not ended:
            described = int(characters[int_at(codes, 4 * at)]) if at < size else _SPACE
            sort = described & 7
            ended = at > start and (sort == _SPACE or max(sort, first_sort) >= _SIGN)
            letter = 32 if ended else described >> 3
            if three >= 0:
                n = _note(found, n, LETTERS, _mix(three, letter), n_words, n_words)
            if two >= 0:
                three = _mix(two, letter)
                n = _note(found, n, LETTERS, three, n_words, n_words)
            two = _mix(one, letter)
            one = _mix(_SPELLING, letter)
            if not ended:
                word = _mix(word, letter)
                if sort != last_sort and sort != _MARK:
                    shape = _mix(shape, letter if sort == _SIGN else sort)
                    last_sort = sort
                at += 1
        shapes = _mix(_mix(_TUPLE, last_shape), shape)
        n = _note(found, n, WORD, word, n_words, n_words)
        n = _note(found, n, WORD_PAIR, _mix(_mix(_TUPLE, last_word), word), before, n_words)
        n = _note(found, n, SHAPES, shapes, before, n_words)
        n = _note(found, n, SHAPES, _mix(last_shapes, shape), max(n_words - 2, 0), n_words)
        last_word = word
        last_shape = shape
        last_shapes = shapes
        spans[n_words, 0] = start
        spans[n_words, 1] = at
        n_words += 1
    if n_words:  # How the text ends, and its length in tens of characters.
        last = n_words - 1
        n = _note(found, n, SHAPES, _mix(_mix(_TUPLE, last_shape), 0), last, last)
        n = _note(found, n, SHAPES, _mix(last_shapes, 0), max(last - 1, 0), last)
        n = _note(found, n, SHAPES, _mix(_LENGTH, size // 10), 0, last)
    return n, n_words


@lean_routine
def _scan_tree(tree: bytes, size: int, nodes: NDArray[np.int64], found: Found, n: int) -> int:
    """Go on from the n-th row of `found`. `nodes` is room to work in.

    A node's head is its nearest leaf, and the last of those if several are as near. In a dependency
    tree that is the word that governs the phrase; in code, often the name that is defined or used.
    """
    arities = piece(nodes, 0, size)
    labels = piece(nodes, size, size)
    sizes = piece(nodes, 2 * size, size)
    heads = piece(nodes, 3 * size, size)
    heights = piece(nodes, 4 * size, size)
    at = 0
    for node in range(size):
        arities[node] = int_at(tree, len(tree) - 4 * (size + 1 - node))
        label = _SPELLING
        while tree[at]:
            label = _mix(label, tree[at] % 255)
            at += 1
        labels[node] = label
        at += 1

    for node in range(size - 1, -1, -1):
        n = _note(found, n, LABEL, labels[node], node, node)
        heads[node] = node
        heights[node] = 0
        parent = production = _mix(_TUPLE, labels[node])
        child = node + 1
        previous = -1
        for _ in range(arities[node]):
            edge = _mix(parent, labels[child])
            n = _note(found, n, EDGE, edge, node, child)
            production = _mix(production, labels[child])
            if previous >= 0:
                n = _note(found, n, SIBLINGS, _mix(edge, labels[previous]), previous, child)
            if previous < 0 or heights[child] < heights[node]:
                heads[node] = heads[child]
                heights[node] = heights[child] + 1
            previous = child
            child += sizes[child]
        sizes[node] = child - node
        if previous < 0:
            continue
        head = heads[node]
        n = _note(found, n, PRODUCTION, production, node, node)
        if heights[node] > 1:
            n = _note(found, n, HEADED, _mix(parent, labels[head]), node, head)
        child = node + 1
        for _ in range(arities[node]):
            if heads[child] != head:
                pair = _mix(_mix(_TUPLE, labels[head]), labels[heads[child]])
                n = _note(found, n, HEAD_PAIR, pair, head, heads[child])
            edge = _mix(parent, labels[child])
            below = child + 1
            for _ in range(arities[child]):
                n = _note(found, n, CHAIN, _mix(edge, labels[below]), node, below)
                below += sizes[below]
            child += sizes[child]
    return n
