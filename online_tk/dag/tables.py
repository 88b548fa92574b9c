"""Hash tables of integer sequences, over a pool of integers that recycles its blocks."""

from __future__ import annotations

from typing import Any

import numpy as np

from online_tk.dag.layout import (
    BUCKETS,
    ENTRIES,
    FIRST_FREE,
    HASH,
    HIGHEST,
    KEY,
    LENGTH,
    NEXT,
    POOL_HEAD,
    ROOM,
    SIZE,
    START,
)
from online_tk.jit.bare import prefetch
from online_tk.jit.compiled import lean_helper, scalar_routine
from online_tk.utils.arrays import Ints, resized

_SMALL = 256  # A table of so few rows stays in the processor's cache.


@lean_helper
def _block_size(size: int) -> tuple[int, int]:
    """Round up to three significant bits; give the free list for that size, and the size."""
    shift = 0
    while size > 8:
        size = (size + 1) >> 1
        shift += 1
    return 4 * shift + size, size << shift


@lean_helper
def pool_needed(used: int, tree_size: int, n_bytes: int) -> int:
    """A pool this long cannot run out while one tree goes in.

    At worst every list of records moves once, to a block under twice its size. The rest is in
    proportion to the tree. What is never handed out is never touched, and so takes no memory.
    """
    return POOL_HEAD + 3 * used + 96 * tree_size + n_bytes


@lean_helper
def allocate(pool: Ints, size: int) -> int:
    free_list, size = _block_size(size)
    start = pool[free_list]
    if start:
        pool[free_list] = pool[start]
    else:
        start = POOL_HEAD + pool[0]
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
    code: Any = length
    for i in range(start, start + length):
        code = ((code ^ np.int64(key[i])) * 0x9E3779B1 + 0x7F4A7C15) >> 13 & 0x7FFFFFFF
    return code


@lean_helper
def _bucket(table: Ints, code: int) -> int:
    return table[0, BUCKETS] + (code & (len(table) - 1))


@lean_helper
def find(table: Ints, pool: Ints, code: int, key: Ints, start: int, length: int) -> int:
    """The entry with this key, or 0. The hash only narrows the search: equality decides."""
    entry = pool[_bucket(table, code)]
    while entry:
        if table[entry, HASH] == code and table[entry, LENGTH] == length:
            stored = table[entry, KEY]
            same = 0
            while same < length and pool[stored + same] == key[start + same]:
                same += 1
            if same == length:
                break
        entry = table[entry, NEXT]
    return entry


@scalar_routine
def warm(table: Ints, pool: Ints, codes: Ints) -> None:
    """Start to load what `find` will read for these hashes, and the start of each entry's list.

    A look-up waits for memory three times in a row. Taken a stage at a time, the waits overlap.
    """
    width = table.shape[1]
    count = len(codes) if len(table) > _SMALL else 0
    for i in range(count):
        entry = pool[_bucket(table, codes[i])]
        prefetch(table, entry * width + HASH)
        prefetch(table, entry * width + width - 1)
    for i in range(count):
        entry = pool[_bucket(table, codes[i])]
        prefetch(table, table[entry, NEXT] * width + HASH)
        prefetch(pool, table[entry, KEY])
    for i in range(count):
        entry = pool[_bucket(table, codes[i])]
        entry = entry if table[entry, HASH] == codes[i] else table[entry, NEXT]
        prefetch(pool, table[entry, KEY])
        prefetch(pool, table[entry, START if width > START else KEY])


@lean_helper
def intern(table: Ints, pool: Ints, code: int, key: Ints, length: int, spare: int) -> int:
    """Find or add the entry, with `spare` integers after its key. The table needs a free row."""
    entry = find(table, pool, code, key, 0, length)
    if not entry:
        entry = table[0, FIRST_FREE]
        if entry:
            table[0, FIRST_FREE] = table[entry, NEXT]
        else:
            table[0, HIGHEST] += 1
            entry = table[0, HIGHEST]
        table[0, ENTRIES] += 1
        start = allocate(pool, length + spare)
        for i in range(length):
            pool[start + i] = key[i]
        table[entry, HASH] = code
        table[entry, KEY] = start
        table[entry, LENGTH] = length
        table[entry, NEXT] = pool[_bucket(table, code)]
        pool[_bucket(table, code)] = entry
    return entry


@scalar_routine
def discard(table: Ints, pool: Ints, entry: int, spare: int) -> None:
    bucket = _bucket(table, table[entry, HASH])
    before = pool[bucket]
    if before == entry:
        pool[bucket] = table[entry, NEXT]
    else:
        while table[before, NEXT] != entry:
            before = table[before, NEXT]
        table[before, NEXT] = table[entry, NEXT]
    release(pool, table[entry, KEY], table[entry, LENGTH] + spare)
    for column in range(table.shape[1]):
        table[entry, column] = 0
    table[entry, NEXT] = table[0, FIRST_FREE]
    table[0, FIRST_FREE] = entry
    table[0, ENTRIES] -= 1


@scalar_routine
def _grow(table: Ints, pool: Ints, entry: int, shift: int, width: int) -> None:
    old = table[entry, shift + START]
    size = table[entry, shift + SIZE]
    room = size + size // 2 + 1
    start = allocate(pool, room * width)
    for i in range(size * width):
        pool[start + i] = pool[old + i]
    release(pool, old, size * width)
    table[entry, shift + START] = start
    table[entry, shift + ROOM] = room


@lean_helper
def push(table: Ints, pool: Ints, entry: int, shift: int, width: int) -> int:
    """Add a record of `width` integers to one of the entry's lists; give its number.

    The list's columns are `shift` after START, SIZE and ROOM.
    """
    size = table[entry, shift + SIZE]
    if size == table[entry, shift + ROOM]:
        _grow(table, pool, entry, shift, width)
    table[entry, shift + SIZE] = size + 1
    return size


@lean_helper
def table_rows(entries: int) -> int:
    rows = 4
    while rows <= entries:
        rows *= 2
    return rows


def regrown(table: Ints, pool: Ints, n_rows: int) -> Ints:
    """A table with the same entries in the same rows. The pool has room for its new buckets."""
    larger = resized(table, n_rows)
    release(pool, table.item(0, BUCKETS), len(table))
    start = larger[0, BUCKETS] = allocate(pool, n_rows)
    pool[start : start + n_rows] = 0
    used = np.flatnonzero(table[:, LENGTH])
    buckets = table[used, HASH] & (len(larger) - 1)
    order = np.argsort(buckets, kind="stable")
    used = used[order]
    buckets = buckets[order]
    # Each entry points to the one before it in its bucket, and the last is the head of the chain.
    follows = buckets[1:] == buckets[:-1]
    larger[used, NEXT] = 0
    larger[used[1:][follows], NEXT] = used[:-1][follows]
    np.maximum.at(pool, start + buckets, used.astype(np.int32))
    return larger
