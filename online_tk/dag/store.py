"""Putting trees into a DAG and taking them out again."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import helper, lean_helper, lean_routine, linked
from online_tk.dag.layout import (
    ARITIES,
    CHUNK,
    GROUP,
    GROUP_COLUMNS,
    HOLE,
    KEY,
    KIND,
    KINDS,
    LABEL_RECORD,
    LABELS,
    LEAF,
    LENGTH,
    LINK_COLUMNS,
    LINK_RECORD,
    NARROW,
    NEXT_CHUNK,
    NODE_COLUMNS,
    OWNER,
    PLACE,
    REFS,
    ROOM,
    RUN,
    SIZE,
    START,
    WIDE,
    WORD,
    WORDS,
    Graph,
    wide,
)
from online_tk.dag.tables import (
    POOL_HEAD,
    digest,
    discard,
    find,
    intern,
    pool_needed,
    push,
    release,
    table_rows,
)


@lean_helper
def record_width(by_label: bool, arity: int) -> int:
    return LABEL_RECORD if by_label else 1 + 2 * arity


@lean_helper
def _enrol(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool, key: Ints) -> None:
    """Give a new node its place in its group."""
    first, arity = nodes[node, KEY] + 1, wide(nodes[node, LENGTH]) - 1
    if by_label:
        key[0] = nodes[node, KIND]
    else:
        key[0] = pool[first - 1]
        for j in range(arity):
            child = pool[first + j]
            # An only child may be a word, and then it matches any word of its kind.
            key[1 + j] = nodes[child, KIND] if arity == 1 else pool[nodes[child, KEY]]
    group = intern(groups, pool, key, 1 if by_label else 1 + arity, 0)
    groups[group, REFS] += 1

    width = record_width(by_label, arity)
    place = wide(groups[group, HOLE]) - 1
    if place >= 0:
        groups[group, HOLE] = -pool[groups[group, START] + (place + 1) * width - 1]
    else:
        place = push(groups, pool, group, width)
    nodes[node, GROUP], nodes[node, PLACE] = group, place
    if not arity:
        groups[group, LEAF] = place + 1

    record = groups[group, START] + place * width
    pool[record] = node
    if by_label:
        pool[record + 1], pool[record + 2] = nodes[node, WORD], arity
    else:
        for j in range(arity):
            pool[record + 1 + 2 * j] = nodes[pool[first + j], GROUP]
            pool[record + 2 + 2 * j] = nodes[pool[first + j], PLACE]


@lean_helper
def _withdraw(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool) -> None:
    group, place = wide(nodes[node, GROUP]), nodes[node, PLACE]
    width = record_width(by_label, wide(nodes[node, LENGTH]) - 1)
    groups[group, REFS] -= 1
    if not groups[group, REFS]:
        release(pool, wide(groups[group, START]), wide(groups[group, ROOM]) * width)
        discard(groups, pool, group, 0)
        return
    record = groups[group, START] + place * width
    for i in range(width):
        pool[record + i] = 0
    pool[record + width - 1] = -groups[group, HOLE]  # Holes form a chain through this integer.
    groups[group, HOLE] = place + 1
    if groups[group, LEAF] == place + 1:
        groups[group, LEAF] = 0


@lean_routine
def _link(nodes: Ints, links: Ints, pool: Ints, node: int, key: Ints) -> None:
    """Record a new node's edges. The spare integers after its key say where each record is."""
    first, arity = nodes[node, KEY] + 1, nodes[node, LENGTH] - 1
    for j in range(arity):
        child = pool[first + j]
        key[0], key[1] = nodes[node, GROUP], nodes[child, GROUP]
        link = intern(links, pool, key, 2, 0)
        number = push(links, pool, link, LINK_RECORD)
        record = links[link, START] + number * LINK_RECORD
        pool[record], pool[record + 1] = (nodes[node, PLACE] * NARROW + j, nodes[child, PLACE])
        pool[first + arity + j] = number


@lean_helper
def _unlink(graph: Graph, node: int, key: Ints) -> None:
    nodes, groups, links, pool = graph
    first, arity = nodes[node, KEY] + 1, nodes[node, LENGTH] - 1
    for j in range(arity):
        key[0], key[1] = nodes[node, GROUP], nodes[pool[first + j], GROUP]
        link = find(links, pool, digest(key, 0, 2), key, 0, 2)
        links[link, SIZE] -= 1
        number, start = pool[first + arity + j], wide(links[link, START])
        record, last = (start + number * LINK_RECORD, start + links[link, SIZE] * LINK_RECORD)
        cell = pool[last]
        pool[record], pool[record + 1] = cell, pool[last + 1]
        moved = pool[groups[key[0], START] + cell // NARROW * LABEL_RECORD]
        pool[nodes[moved, KEY] + nodes[moved, LENGTH] + cell % NARROW] = number
        if not links[link, SIZE]:
            release(pool, start, wide(links[link, ROOM]) * LINK_RECORD)
            discard(links, pool, link, 0)


@lean_routine
def _merge(graph: Graph, tree: Ints, by_label: bool, work: Ints) -> None:
    """Add a tree's subtrees, children first. `work` starts with the DAG node of each tree node."""
    nodes, groups, links, pool = graph
    size, smooth = tree.shape[1], len(tree) > KINDS
    narrow = NARROW if len(links) > 1 else 0
    key, top = (work[2 * size :], size)  # Between the two is a stack of finished subtrees.
    for i in range(size - 1, -1, -1):
        arity = wide(tree[ARITIES, i])
        key[0] = tree[LABELS, i]
        for j in range(arity):
            top -= 1
            key[1 + j] = work[top]
        node = intern(nodes, pool, key, 1 + arity, arity if by_label else 0)
        if not nodes[node, REFS]:
            nodes[node, KIND] = tree[KINDS if smooth else LABELS, i]
            nodes[node, WORD] = tree[WORDS, i] if smooth else -1
            _enrol(nodes, groups, pool, node, by_label, key)
            if by_label and arity > narrow:
                groups[nodes[node, GROUP], WIDE] += 1
            elif by_label and arity:
                _link(nodes, links, pool, node, key)
        nodes[node, REFS] += 1
        work[i] = work[top] = node
        top += 1


@helper
def compact(tree: Ints, by_label: bool) -> Graph:
    """One tree as a DAG of its own, with no links. Its nodes are numbered children first."""
    size = tree.shape[1]
    nodes = np.zeros((table_rows(size), NODE_COLUMNS), np.int32)
    groups = np.zeros((len(nodes), GROUP_COLUMNS), np.int32)
    pool = np.empty(pool_needed(0, size), np.int32)
    for i in range(POOL_HEAD):
        pool[i] = 0
    graph = Graph(nodes, groups, np.zeros((1, LINK_COLUMNS), np.int32), pool)
    _merge(graph, tree, by_label, np.empty(3 * size + 2, np.int32))
    return graph


@linked
def insert(graph: Graph, tree: Ints, by_label: bool, chunks: Ints, slot: int) -> int:
    """Add a tree, and give its first chunk. The tables, the pool and `chunks` must have room."""
    size = tree.shape[1]
    found = np.empty(3 * size + 2, np.int32)
    _merge(graph, tree, by_label, found)
    first = 0
    for start in range((size - 1) // CHUNK * CHUNK, -1, -CHUNK):
        chunk = wide(chunks[0, NEXT_CHUNK])
        if chunk:
            chunks[0, NEXT_CHUNK] = chunks[chunk, NEXT_CHUNK]
        else:
            chunks[0, OWNER] += 1  # In row 0 it counts the chunks ever used.
            chunk = wide(chunks[0, OWNER])
        for i in range(min(CHUNK, size - start)):
            chunks[chunk, i] = found[start + i]
        chunks[chunk, OWNER], chunks[chunk, NEXT_CHUNK] = slot + 1, first
        first = chunk
    return first


@linked
def remove(
    graph: Graph, by_label: bool, chunks: Ints, firsts: Ints, slot: int, weights: Floats
) -> None:
    """Take out a tree and free what only it used. The last of `firsts` moves into its slot."""
    nodes, groups, _, pool = graph
    key = np.empty(2, np.int32)
    chunk = wide(firsts[slot])
    while chunk:
        for i in range(CHUNK):  # In preorder a node goes before its children do.
            node = wide(chunks[chunk, i])
            chunks[chunk, i] = 0
            if node and nodes[node, REFS] > 1:
                nodes[node, REFS] -= 1
            elif node:
                arity, group = wide(nodes[node, LENGTH]) - 1, nodes[node, GROUP]
                for output in range(weights.shape[1]):  # No rounding error outlives the node.
                    weights[groups[group, RUN] + 1 + nodes[node, PLACE], output] = 0.0
                if by_label and arity > NARROW:
                    groups[group, WIDE] -= 1
                elif by_label:
                    _unlink(graph, node, key)
                _withdraw(nodes, groups, pool, node, by_label)
                discard(nodes, pool, node, arity if by_label else 0)
        following = wide(chunks[chunk, NEXT_CHUNK])
        chunks[chunk, OWNER], chunks[chunk, NEXT_CHUNK] = 0, chunks[0, NEXT_CHUNK]
        chunks[0, NEXT_CHUNK], chunk = chunk, following
    if slot < len(firsts) - 1:
        chunk = firsts[slot] = firsts[-1]
        while chunk:
            chunks[chunk, OWNER] = slot + 1
            chunk = wide(chunks[chunk, NEXT_CHUNK])
