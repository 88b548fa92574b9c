"""Hash tables of integer sequences, over a pool of integers that recycles its blocks."""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Ints
from online_tk.compiled import lean_helper, lean_routine, linked
from online_tk.dag.layout import (
    BUCKET,
    ENTRIES,
    FIRST_FREE,
    HASH,
    HIGHEST,
    KEY,
    LENGTH,
    NEXT,
    ROOM,
    SIZE,
    START,
    wide,
)

# The pool starts with the number of integers handed out, then a free list for each size of block.
POOL_HEAD = 128


@lean_helper
def _block_size(size: int) -> tuple[int, int]:
    """Round up to three significant bits; give the free list for that size, and the size."""
    shift = 0
    while size > 8:
        size = (size + 1) >> 1
        shift += 1
    return 4 * shift + size, size << shift


@lean_helper
def pool_needed(used: int, tree_size: int) -> int:
    """A pool this long cannot run out while one tree goes in.

    At worst every list of records moves once, to a block under twice its size. The rest is in
    proportion to the tree. What is never handed out is never touched, and so takes no memory.
    """
    return POOL_HEAD + 3 * used + 64 * tree_size


@lean_helper
def allocate(pool: Ints, size: int) -> int:
    free_list, size = _block_size(size)
    start = wide(pool[free_list])
    if start:
        pool[free_list] = pool[start]
    else:
        start = POOL_HEAD + wide(pool[0])
        pool[0] += size
    return start


@lean_helper
def release(pool: Ints, start: int, size: int) -> None:
    if size:
        free_list, _ = _block_size(size)
        pool[start] = pool[free_list]
        pool[free_list] = start


@lean_helper
def digest(key: Ints, start: int, length: int) -> int:
    code = length
    for i in range(start, start + length):
        code = ((code ^ wide(key[i])) * 0x9E3779B1 + 0x7F4A7C15) >> 13 & 0x7FFFFFFF
    return code


@lean_helper
def find(table: Ints, pool: Ints, code: int, key: Ints, start: int, length: int) -> int:
    """The entry with this key, or 0. The hash only narrows the search: equality decides."""
    entry = wide(table[code & (len(table) - 1), BUCKET])
    while entry:
        if table[entry, HASH] == code and table[entry, LENGTH] == length:
            stored, same = table[entry, KEY], 0
            while same < length and pool[stored + same] == key[start + same]:
                same += 1
            if same == length:
                break
        entry = wide(table[entry, NEXT])
    return entry


@lean_helper
def _chain(table: Ints, entry: int) -> None:
    bucket = table[entry, HASH] & (len(table) - 1)
    table[entry, NEXT] = table[bucket, BUCKET]
    table[bucket, BUCKET] = entry


@lean_helper
def intern(table: Ints, pool: Ints, key: Ints, length: int, spare: int) -> int:
    """Find or add the entry, with `spare` integers after its key. The table needs a free row."""
    code = digest(key, 0, length)
    entry = find(table, pool, code, key, 0, length)
    if not entry:
        entry = wide(table[0, FIRST_FREE])
        if entry:
            table[0, FIRST_FREE] = table[entry, NEXT]
        else:
            table[0, HIGHEST] += 1
            entry = wide(table[0, HIGHEST])
        table[0, ENTRIES] += 1
        start = allocate(pool, length + spare)
        for i in range(length):
            pool[start + i] = key[i]
        table[entry, HASH], table[entry, KEY], table[entry, LENGTH] = (code, start, length)
        _chain(table, entry)
    return entry


@lean_routine
def discard(table: Ints, pool: Ints, entry: int, spare: int) -> None:
    bucket = table[entry, HASH] & (len(table) - 1)
    before = table[bucket, BUCKET]
    if before == entry:
        table[bucket, BUCKET] = table[entry, NEXT]
    else:
        while table[before, NEXT] != entry:
            before = table[before, NEXT]
        table[before, NEXT] = table[entry, NEXT]
    release(pool, wide(table[entry, KEY]), wide(table[entry, LENGTH]) + spare)
    for column in range(HASH, table.shape[1]):
        table[entry, column] = 0
    table[entry, NEXT] = table[0, FIRST_FREE]
    table[0, FIRST_FREE] = entry
    table[0, ENTRIES] -= 1


@lean_helper
def push(table: Ints, pool: Ints, entry: int, width: int) -> int:
    """Add a record of `width` integers to those of the entry; give its number."""
    size = wide(table[entry, SIZE])
    if size == table[entry, ROOM]:
        old, room = wide(table[entry, START]), size + size // 2 + 1
        start = allocate(pool, room * width)
        for i in range(size * width):
            pool[start + i] = pool[old + i]
        release(pool, old, size * width)
        table[entry, START], table[entry, ROOM] = start, room
    table[entry, SIZE] += 1
    return size


@lean_helper
def table_rows(entries: int) -> int:
    rows = 4
    while rows <= entries:
        rows *= 2
    return rows


@linked
def regrown(table: Ints, entries: int) -> Ints:
    """A table with the same entries in the same rows, and room for `entries` in all."""
    larger = np.zeros((table_rows(entries), table.shape[1]), np.int32)
    for entry in range(len(table)):
        for column in range(HASH, table.shape[1]):
            larger[entry, column] = table[entry, column]
        if table[entry, LENGTH]:
            _chain(larger, entry)
    return larger
