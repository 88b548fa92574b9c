"""Putting trees into a DAG, weighting them, and taking them out again.

Each node has a weight w(u) for each output. A group's weights lie together, in the order of its
places, so that a score reads them as one run. They start with their sum over the group, which bulk
values multiply. A group that outgrows its run moves to the end of the array; when that is full, the
runs in use are packed into a new one.
"""

from __future__ import annotations

import numpy as np

from online_tk.dag.layout import (
    BUCKETS,
    COUNT,
    ENTRIES,
    FIRST,
    GROUP,
    GROUP_COLUMNS,
    HOLE,
    KEY,
    KIND,
    KINDS,
    LABEL_COLUMNS,
    LABEL_RECORD,
    LEAF,
    LENGTH,
    LINK_COLUMNS,
    LINK_KEY,
    LINK_RECORD,
    NARROW,
    NODE_COLUMNS,
    OCCURRENCE_RECORD,
    OCCURRENCES,
    PLACE,
    POOL_HEAD,
    REFS,
    ROOM,
    RUN,
    RUN_LENGTH,
    SIZE,
    START,
    TREE_RECORD,
    WIDEST,
    WORD,
    WORDS,
    Graph,
    Store,
    open_store,
    open_words,
)
from online_tk.dag.tables import (
    allocate,
    digest,
    discard,
    find,
    intern,
    pool_needed,
    push,
    regrown,
    release,
    table_rows,
    warm,
)
from online_tk.jit.bare import LINE, Handle, bare, grid, keep, piece
from online_tk.jit.compiled import compiled, int_at, lean_helper, lean_routine, scalar_routine
from online_tk.utils.arrays import Floats, Ints, with_room


@lean_helper
def record_width(by_label: bool, arity: int) -> int:
    return LABEL_RECORD if by_label else 1 + 2 * arity


@lean_helper
def tree_size(packed: bytes) -> int:
    return int_at(packed, len(packed) - 4)


@lean_helper
def _work_size(packed: bytes) -> int:
    return 4 * tree_size(packed) + 2 + len(packed) // 4


@scalar_routine
def _number_labels(z: Store, packed: bytes, new: Ints, pool: Ints, offset: int, work: Ints) -> None:
    """Start `work` with the number of each node's label.

    A label that is not stored goes into the table `new`, and has its row there plus `offset`.
    """
    size = tree_size(packed)
    codes = piece(work, 0, size)
    starts = piece(work, size, size + 1)
    keys = piece(work, 2 * size + 1, len(packed) // 4)
    at = 0
    end = 0
    starts[0] = 0
    for i in range(size):
        zeros = 0
        while not zeros:
            four = int_at(packed, at)
            zeros = (four - 0x01010101) & ~four & 0x80808080  # Its lowest bit is in the zero byte.
            keys[end] = four
            end += 1
            at += 4
        before_zero = ((zeros & -zeros) >> 7) - 1
        keys[end - 1] &= before_zero
        at += (before_zero & 1) + (before_zero >> 8 & 1) + (before_zero >> 16 & 1) - 3
        starts[i + 1] = end
        codes[i] = digest(keys, starts[i], end - starts[i])
    warm(z.labels, z.graph.pool, codes)
    for i in range(size):
        key = piece(keys, starts[i], starts[i + 1] - starts[i])
        number = find(z.labels, z.graph.pool, codes[i], key, 0, len(key))
        work[i] = number if number else offset + intern(new, pool, codes[i], key, len(key), 0)


@scalar_routine
def _merge(graph: Graph, packed: bytes, marks: Ints, by_label: bool, work: Ints) -> None:
    """Add a tree's subtrees, children first, and give each new one a place in its group.

    `work` starts with the numbers of the labels. It ends up starting with the DAG node of each of
    the tree's nodes, negated where that is new.
    """
    nodes, groups, _, pool = graph
    size = tree_size(packed)
    smooth = marks.shape[1] > 0
    arities = len(packed) - 4 * (size + 1)
    stack = piece(work, size, size)  # Of finished subtrees.
    codes = piece(work, 2 * size, size)
    key = piece(work, 3 * size, size + 2)
    # A node's hash is made of its children's, not of their rows, so all are known beforehand.
    top = 0
    for i in range(size - 1, -1, -1):
        arity = int_at(packed, arities + 4 * i)
        top -= arity
        _fill_key(key, work[i], piece(stack, top, arity))
        stack[top] = codes[i] = digest(key, 0, 1 + arity)
        top += 1
    warm(nodes, pool, codes)
    top = 0
    for i in range(size - 1, -1, -1):
        arity = int_at(packed, arities + 4 * i)
        top -= arity
        _fill_key(key, work[i], piece(stack, top, arity))
        node = intern(nodes, pool, codes[i], key, 1 + arity, arity)
        stack[top] = node
        top += 1
        nodes[node, REFS] += 1
        if nodes[node, REFS] > 1:
            work[i] = node
            continue
        work[i] = -node
        nodes[node, KIND] = marks[KINDS, i] if smooth and marks[KINDS, i] else key[0]
        nodes[node, WORD] = marks[WORDS, i] if smooth else -1
        _enrol(nodes, groups, pool, node, by_label, key)


@lean_helper
def _fill_key(key: Ints, label: int, stacked: Ints) -> None:
    key[0] = label
    for j in range(len(stacked)):
        key[1 + j] = stacked[len(stacked) - 1 - j]


@lean_helper
def _enrol(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool, key: Ints) -> None:
    """Give a new node its place in its group. `key` comes in as the node's own."""
    first = nodes[node, KEY] + 1
    arity = nodes[node, LENGTH] - 1
    if by_label:
        key[0] = nodes[node, KIND]
    elif arity == 1:  # An only child may be a word, and then it matches any word of its kind.
        key[1] = nodes[key[1], KIND]
    else:
        for j in range(1, 1 + arity):
            key[j] = pool[nodes[key[j], KEY]]
    length = 1 if by_label else 1 + arity
    group = intern(groups, pool, digest(key, 0, length), key, length, 0)
    groups[group, REFS] += 1

    width = record_width(by_label, arity)
    place = groups[group, HOLE] - 1
    if place >= 0:
        groups[group, HOLE] = -pool[groups[group, START] + (place + 1) * width - 1]
    else:
        place = push(groups, pool, group, 0, width)
    nodes[node, GROUP] = group
    nodes[node, PLACE] = place
    if not arity:
        groups[group, LEAF] = place + 1

    record = groups[group, START] + place * width
    pool[record] = node
    if by_label:
        pool[record + 1] = nodes[node, WORD]
        pool[record + 2] = arity
    else:
        for j in range(arity):
            child = pool[first + j]
            pool[record + 1 + 2 * j] = nodes[child, GROUP]
            pool[record + 2 + 2 * j] = nodes[child, PLACE]


@lean_helper
def _withdraw(nodes: Ints, groups: Ints, pool: Ints, node: int, by_label: bool) -> None:
    group = nodes[node, GROUP]
    place = nodes[node, PLACE]
    width = record_width(by_label, nodes[node, LENGTH] - 1)
    groups[group, REFS] -= 1
    if not groups[group, REFS]:
        room = groups[group, OCCURRENCES + ROOM]
        release(pool, groups[group, OCCURRENCES + START], room * OCCURRENCE_RECORD)
        release(pool, groups[group, START], groups[group, ROOM] * width)
        discard(groups, pool, group, 0)
        return
    record = groups[group, START] + place * width
    for i in range(width):
        pool[record + i] = 0
    pool[record + width - 1] = -groups[group, HOLE]  # Holes form a chain through this integer.
    groups[group, HOLE] = place + 1
    if groups[group, LEAF] == place + 1:
        groups[group, LEAF] = 0


@scalar_routine
def _link(graph: Graph, node: int, by_label: bool, key: Ints) -> None:
    """Record a new node's edges. The spare integers after its key say where each record is."""
    nodes, groups, links, pool = graph
    first = nodes[node, KEY] + 1
    arity = nodes[node, LENGTH] - 1
    group = nodes[node, GROUP]
    if groups[group, WIDEST] < arity <= NARROW:
        groups[group, WIDEST] = arity
    for j in range(arity if arity <= NARROW else 1):
        child = pool[first + j] if arity <= NARROW else 0
        if not by_label and nodes[child, LENGTH] <= 1:
            continue
        link = intern(links, pool, link_code(group, nodes[child, GROUP], j, key), key, LINK_KEY, 0)
        number = push(links, pool, link, 0, LINK_RECORD)
        record = links[link, START] + number * LINK_RECORD
        pool[record] = nodes[node, PLACE]
        pool[record + 1] = nodes[child, PLACE]
        pool[first + arity + j] = number


@lean_helper
def link_code(parents: int, children: int, position: int, key: Ints) -> int:
    """Fill in the key of a link, and give its hash."""
    key[0] = parents
    key[1] = children
    key[2] = position
    return digest(key, 0, LINK_KEY)


@lean_routine
def find_link(graph: Graph, parents: int, children: int, position: int, key: Ints) -> int:
    """The link from one group to another at a position among the children, or 0."""
    code = link_code(parents, children, position, key)
    return find(graph.links, graph.pool, code, key, 0, LINK_KEY)


@scalar_routine
def _unlink(graph: Graph, node: int, by_label: bool, key: Ints) -> None:
    """Forget a node's edges. The last record of each link moves into the gap."""
    nodes, groups, links, pool = graph
    first = nodes[node, KEY] + 1
    arity = nodes[node, LENGTH] - 1
    group = nodes[node, GROUP]
    for j in range(arity if arity <= NARROW else 1):
        child = pool[first + j] if arity <= NARROW else 0
        if not by_label and nodes[child, LENGTH] <= 1:
            continue
        link = find_link(graph, group, nodes[child, GROUP], j, key)
        links[link, SIZE] -= 1
        number = pool[first + arity + j]
        start = links[link, START]
        last = start + links[link, SIZE] * LINK_RECORD
        pool[start + number * LINK_RECORD] = pool[last]
        pool[start + number * LINK_RECORD + 1] = pool[last + 1]
        moved = pool[groups[group, START] + pool[last] * record_width(by_label, arity)]
        pool[nodes[moved, KEY] + nodes[moved, LENGTH] + j] = number
        if not links[link, SIZE]:
            release(pool, start, links[link, ROOM] * LINK_RECORD)
            discard(links, pool, link, 0)


@lean_helper
def compact_size(packed: bytes) -> int:
    """The integers that `compact` needs."""
    size = tree_size(packed)
    tables = table_rows(size) * (NODE_COLUMNS + GROUP_COLUMNS + LABEL_COLUMNS) + LINK_COLUMNS
    return tables + pool_needed(table_rows(size), size, len(packed)) + _work_size(packed)


@lean_helper
def compact(z: Store, packed: bytes, marks: Ints, by_label: bool, memory: Ints) -> Graph:
    """One tree as a DAG of its own, with no links. Its nodes are numbered children first.

    Its labels have the numbers that they have in z, which remembers nothing of them.
    """
    size = tree_size(packed)
    n_rows = table_rows(size)
    nodes = grid(memory, 0, n_rows, NODE_COLUMNS)
    groups = grid(memory, n_rows * NODE_COLUMNS, n_rows, GROUP_COLUMNS)
    labels = grid(memory, n_rows * (NODE_COLUMNS + GROUP_COLUMNS), n_rows, LABEL_COLUMNS)
    end = n_rows * (NODE_COLUMNS + GROUP_COLUMNS + LABEL_COLUMNS)
    links = grid(memory, end, 1, LINK_COLUMNS)
    pool = piece(memory, end + LINK_COLUMNS, pool_needed(n_rows, size, len(packed)))
    work = piece(memory, end + LINK_COLUMNS + len(pool), _work_size(packed))
    for i in range(end + LINK_COLUMNS + POOL_HEAD + 3 * n_rows):
        memory[i] = 0
    nodes[0, BUCKETS] = POOL_HEAD
    groups[0, BUCKETS] = POOL_HEAD + n_rows
    labels[0, BUCKETS] = POOL_HEAD + 2 * n_rows
    pool[0] = 3 * n_rows
    graph = Graph(nodes, groups, links, pool)
    _number_labels(z, packed, labels, pool, len(z.labels), work)
    _merge(graph, packed, marks, by_label, work)
    return graph


def roomier(z: Store, tree: bytes, slot: int) -> Store:
    """The same trees, with room to `insert` this one."""
    size = tree_size(tree)
    *tables, old_pool = z.labels, *z.graph
    rows = [max(table_rows(table.item(0, ENTRIES) + size), len(table)) for table in tables]
    pool = old_pool
    used = pool.item(0)
    buckets = sum(n for n, table in zip(rows, tables, strict=True) if n > len(table))
    if (needed := pool_needed(used + buckets, size, len(tree))) > len(pool):
        pool = np.zeros(needed * 3 // 2, np.int32)
        pool[: POOL_HEAD + used] = old_pool[: POOL_HEAD + used]
    labels, nodes, groups, links = (
        regrown(table, pool, n) if n > len(table) else table
        for n, table in zip(rows, tables, strict=True)
    )
    graph = Graph(nodes, groups, links, pool)
    trees, scales = with_room(z.trees, slot + 1), with_room(z.scales, slot + 1)
    return z._replace(graph=graph, labels=labels, trees=trees, scales=scales)


@compiled
def insert(
    handle: Handle, by_label: bool, tree: bytes, words: Handle, scale: float, slot: int
) -> bool:
    """Add a tree, or give False if the tables or the pool have no room for it."""
    z = open_store(handle)
    graph, labels, trees, scales, _, _ = z
    nodes, groups, links, pool = graph
    packed = bare(tree)
    size = tree_size(packed)
    if (
        slot == len(trees)
        or nodes[0, ENTRIES] + size >= len(nodes)
        or groups[0, ENTRIES] + size >= len(groups)
        or links[0, ENTRIES] + size >= len(links)
        or labels[0, ENTRIES] + size >= len(labels)
        or pool_needed(pool[0], size, len(packed)) > len(pool)
    ):
        return False
    memory = np.empty(_work_size(packed), np.int32)
    found = bare(memory)
    _number_labels(z, packed, labels, pool, 0, found)
    _merge(graph, packed, open_words(words).marks, by_label, found)
    scales[slot] = scale
    first = allocate(pool, TREE_RECORD * size) if size else 0
    trees[slot, FIRST] = first
    trees[slot, COUNT] = size
    for i in range(size):
        node = found[i]
        if node < 0:
            node = -node
            labels[pool[nodes[node, KEY]], REFS] += 1
            _link(graph, node, by_label, piece(found, size, LINK_KEY))
        group = nodes[node, GROUP]
        number = push(groups, pool, group, OCCURRENCES, OCCURRENCE_RECORD)
        at = first + TREE_RECORD * i
        pool[at] = node
        pool[at + 1] = number
        record = groups[group, OCCURRENCES + START] + number * OCCURRENCE_RECORD
        pool[record] = nodes[node, PLACE]
        pool[record + 1] = slot
        pool[record + 2] = at + 1
    keep(memory)
    return True


@compiled
def remove(handle: Handle, by_label: bool, slot: int, last: int) -> None:
    """Take out a tree and free what only it used. The tree in the slot `last` takes its slot."""
    graph, labels, trees, scales, weights, _ = open_store(handle)
    nodes, groups, _, pool = graph
    key = np.empty(LINK_KEY, np.int32)
    first = trees[slot, FIRST]
    size = trees[slot, COUNT]
    for i in range(trees[last, COUNT]):
        at = trees[last, FIRST] + TREE_RECORD * i
        start = groups[nodes[pool[at], GROUP], OCCURRENCES + START]
        pool[start + pool[at + 1] * OCCURRENCE_RECORD + 1] = slot
    trees[slot, FIRST] = trees[last, FIRST]
    trees[slot, COUNT] = trees[last, COUNT]
    scales[slot] = scales[last]

    for i in range(size):  # In preorder a node goes before its children do.
        node = pool[first + TREE_RECORD * i]
        number = pool[first + TREE_RECORD * i + 1]
        group = nodes[node, GROUP]
        groups[group, OCCURRENCES + SIZE] -= 1
        start = groups[group, OCCURRENCES + START]
        moved = start + groups[group, OCCURRENCES + SIZE] * OCCURRENCE_RECORD
        for k in range(OCCURRENCE_RECORD):
            pool[start + number * OCCURRENCE_RECORD + k] = pool[moved + k]
        pool[pool[moved + 2]] = number

        nodes[node, REFS] -= 1
        if nodes[node, REFS]:
            continue
        for output in range(weights.shape[1]):  # No rounding error outlives the node.
            weights[groups[group, RUN] + 1 + nodes[node, PLACE], output] = 0.0
        label = pool[nodes[node, KEY]]
        labels[label, REFS] -= 1
        if not labels[label, REFS]:
            discard(labels, pool, label, 0)
        _unlink(graph, node, by_label, bare(key))
        _withdraw(nodes, groups, pool, node, by_label)
        discard(nodes, pool, node, nodes[node, LENGTH] - 1)
    release(pool, first, TREE_RECORD * size)
    keep(key)


def repack(groups: Ints, old: Floats) -> Floats:
    """The same weights in a new array, with room to grow. An `old` with no rows means zeros."""
    used = np.flatnonzero(groups[:, SIZE])
    lengths = 1 + groups[used, ROOM]
    starts = np.cumsum(lengths) - lengths
    needed = int(lengths.sum())
    new = np.zeros((needed + needed // 2 + 8 * LINE, old.shape[1]))
    if len(old):
        held = groups[used, RUN_LENGTH]
        within = np.arange(held.sum()) - np.repeat(np.cumsum(held) - held, held)
        new[np.repeat(starts, held) + within] = old[np.repeat(groups[used, RUN], held) + within]
    groups[used, RUN] = starts
    groups[used, RUN_LENGTH] = lengths
    groups[0, RUN] = needed  # Row 0 knows where the runs end.
    return new


@compiled
def accommodate(handle: Handle, slot: int) -> bool:
    """Find room for the weights of a tree that has just gone in, or say that there is none."""
    graph, _, trees, _, weights, _ = open_store(handle)
    nodes, groups, _, pool = graph
    for i in range(trees[slot, COUNT]):
        group = nodes[pool[trees[slot, FIRST] + TREE_RECORD * i], GROUP]
        if groups[group, SIZE] < groups[group, RUN_LENGTH]:
            continue
        end = groups[0, RUN]
        # Weights are read a whole line at a time, even the last node's.
        if end + groups[group, ROOM] + LINE >= len(weights):
            return False
        for k in range(groups[group, RUN_LENGTH]):
            for output in range(weights.shape[1]):
                weights[end + k, output] = weights[groups[group, RUN] + k, output]
        groups[group, RUN] = end
        groups[group, RUN_LENGTH] = 1 + groups[group, ROOM]
        groups[0, RUN] += groups[group, RUN_LENGTH]
    return True


@compiled
def spread(handle: Handle, slots: Ints, changes: Floats) -> None:
    """Add each tree's change of weight to the nodes that it contains, unless it is a giant."""
    graph, _, trees, scales, weights, _ = open_store(handle)
    nodes, groups, _, pool = graph
    changes = bare(changes)
    for k in range(len(slots)):
        slot = bare(slots)[k]
        for i in range(trees[slot, COUNT] if scales[slot] >= 0.0 else 0):
            node = pool[trees[slot, FIRST] + TREE_RECORD * i]
            run = groups[nodes[node, GROUP], RUN]
            own = run + 1 + nodes[node, PLACE]
            for output in range(changes.shape[1]):
                weights[run, output] += changes[k, output]
                weights[own, output] += changes[k, output]
