"""Putting trees into a DAG and taking them out again."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Ints
from online_tk.compiled import helper, linked, routine
from online_tk.dag.layout import (
    ARITIES,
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
    NODE_COLUMNS,
    PLACE,
    REFS,
    ROOM,
    SEEN,
    SIZE,
    START,
    WIDE,
    WORD,
    WORDS,
    Graph,
)
from online_tk.dag.tables import (
    POOL_HEAD,
    allocate,
    digest,
    discard,
    find,
    intern,
    push,
    release,
    table_rows,
)


@helper
def record_width(by_label: bool, arity: int) -> int:
    return LABEL_RECORD if by_label else 1 + 2 * arity


@helper
def _enrol(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool, key: Ints) -> Ints:
    """Give a new node its place in its group."""
    first, arity = nodes[node, KEY] + 1, int(nodes[node, LENGTH]) - 1
    if by_label:
        key[0] = nodes[node, KIND]
    else:
        key[0] = pool[first - 1]
        for j in range(arity):
            child = pool[first + j]
            # An only child may be a word, and then it matches any word of its kind.
            key[1 + j] = nodes[child, KIND] if arity == 1 else pool[nodes[child, KEY]]
    pool, group = intern(groups, pool, key, 1 if by_label else 1 + arity, 0)
    groups[group, REFS] += 1

    width = record_width(by_label, arity)
    place = int(groups[group, HOLE]) - 1
    if place >= 0:
        groups[group, HOLE] = -pool[groups[group, START] + (place + 1) * width - 1]
    else:
        pool, place = push(groups, pool, group, width)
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
    return pool


@helper
def _withdraw(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool) -> None:
    group, place = int(nodes[node, GROUP]), nodes[node, PLACE]
    width = record_width(by_label, int(nodes[node, LENGTH]) - 1)
    groups[group, REFS] -= 1
    if not groups[group, REFS]:
        release(pool, int(groups[group, START]), int(groups[group, ROOM]) * width)
        discard(groups, pool, group, 0)
        return
    record = groups[group, START] + place * width
    for i in range(width):
        pool[record + i] = 0
    pool[record + width - 1] = -groups[group, HOLE]  # Holes form a chain through this integer.
    groups[group, HOLE] = place + 1
    if groups[group, LEAF] == place + 1:
        groups[group, LEAF] = 0


@routine
def _link(nodes: Ints, links: Ints, pool: Ints, node: int, key: Ints) -> Ints:
    """Record a new node's edges. The spare integers after its key say where each record is."""
    first, arity = nodes[node, KEY] + 1, nodes[node, LENGTH] - 1
    for j in range(arity):
        child = pool[first + j]
        key[0], key[1] = nodes[node, GROUP], nodes[child, GROUP]
        pool, link = intern(links, pool, key, 2, 0)
        pool, number = push(links, pool, link, LINK_RECORD)
        record = links[link, START] + number * LINK_RECORD
        pool[record], pool[record + 1] = nodes[node, PLACE] * NARROW + j, nodes[child, PLACE]
        pool[first + arity + j] = number
    return pool


@helper
def _unlink(graph: Graph, node: int, key: Ints) -> None:
    nodes, groups, links, pool = graph
    first, arity = nodes[node, KEY] + 1, nodes[node, LENGTH] - 1
    for j in range(arity):
        key[0], key[1] = nodes[node, GROUP], nodes[pool[first + j], GROUP]
        link = find(links, pool, digest(key, 0, 2), key, 0, 2)
        links[link, SIZE] -= 1
        number, start = pool[first + arity + j], int(links[link, START])
        record, last = start + number * LINK_RECORD, start + links[link, SIZE] * LINK_RECORD
        cell = pool[last]
        pool[record], pool[record + 1] = cell, pool[last + 1]
        moved = pool[groups[key[0], START] + cell // NARROW * LABEL_RECORD]
        pool[nodes[moved, KEY] + nodes[moved, LENGTH] + cell % NARROW] = number
        if not links[link, SIZE]:
            release(pool, start, int(links[link, ROOM]) * LINK_RECORD)
            discard(links, pool, link, 0)


@routine
def _merge(graph: Graph, tree: Ints, by_label: bool, narrow: int) -> tuple[Ints, Ints]:
    """Add a tree's subtrees, children first. Give the pool, and the DAG node of each tree node."""
    nodes, groups, links, pool = graph
    size, smooth = tree.shape[1], len(tree) > KINDS
    work = np.empty(3 * size + 1, np.int32)
    found, finished, key = work[:size], work[size : 2 * size], work[2 * size :]
    top = 0
    for i in range(size - 1, -1, -1):
        arity = int(tree[ARITIES, i])
        key[0] = tree[LABELS, i]
        for j in range(arity):
            top -= 1
            key[1 + j] = finished[top]
        pool, node = intern(nodes, pool, key, 1 + arity, arity if by_label else 0)
        if not nodes[node, REFS]:
            nodes[node, KIND] = tree[KINDS if smooth else LABELS, i]
            nodes[node, WORD] = tree[WORDS, i] if smooth else -1
            pool = _enrol(nodes, groups, pool, node, by_label, key)
            if by_label and arity > narrow:
                groups[nodes[node, GROUP], WIDE] += 1
            elif by_label and arity:
                pool = _link(nodes, links, pool, node, key)
        nodes[node, REFS] += 1
        found[i] = finished[top] = node
        top += 1
    return pool, found


@helper
def compact(tree: Ints, by_label: bool) -> Graph:
    """One tree as a DAG of its own, with no links. Its nodes are numbered children first."""
    size = tree.shape[1]
    nodes = np.zeros((table_rows(size), NODE_COLUMNS), np.int32)
    groups = np.zeros((len(nodes), GROUP_COLUMNS), np.int32)
    links = np.zeros((1, LINK_COLUMNS), np.int32)
    pool = np.zeros(POOL_HEAD + 12 * size, np.int32)
    pool, _ = _merge(Graph(nodes, groups, links, pool), tree, by_label, np.int64(0))
    return Graph(nodes, groups, links, pool)


@linked
def insert(graph: Graph, tree: Ints, by_label: bool) -> tuple[Ints, int, int]:
    """Add a tree. Each table must have a free row for each of its nodes.

    Give the pool, and the start and length of the tree's contents in it: each distinct subtree,
    children first, and how often it occurs.
    """
    nodes = graph.nodes
    pool, found = _merge(graph, tree, by_label, np.int64(NARROW))
    distinct = 0
    for node in found:
        distinct += nodes[node, SEEN] == 0
        nodes[node, SEEN] += 1
    pool, start = allocate(pool, 2 * distinct)
    at = start
    for node in found[::-1]:
        if nodes[node, SEEN]:
            pool[at], pool[at + 1] = node, nodes[node, SEEN]
            nodes[node, SEEN] = 0
            at += 2
    return pool, start, 2 * distinct


@linked
def remove(graph: Graph, start: int, length: int, by_label: bool) -> None:
    """Take out the tree with these contents, and free what only it used."""
    nodes, groups, _, pool = graph
    key = np.empty(2, np.int32)
    for at in range(start + length - 2, start - 1, -2):
        node = int(pool[at])
        nodes[node, REFS] -= pool[at + 1]
        if not nodes[node, REFS]:
            arity = int(nodes[node, LENGTH]) - 1
            if by_label and arity > NARROW:
                groups[nodes[node, GROUP], WIDE] -= 1
            elif by_label:
                _unlink(graph, node, key)
            _withdraw(nodes, groups, pool, node, by_label)
            discard(nodes, pool, node, arity if by_label else 0)
    release(pool, start, length)
