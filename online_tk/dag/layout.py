"""How a DAG lies in flat arrays.

Three hash tables hold one entry a row, and keep everything of variable length in one pool:

- `nodes`: the distinct subtrees. A node's key is its label, then its children's rows.
- `groups`: the nodes that can match one another, keyed by production or by label. Each member has
  a *place* in its group that never changes, so a pass keeps Δ(n, ·) as one contiguous row and finds
  a child's Δ by a look-up. A member that goes leaves a hole, whose node is 0, for the next to fill.
- `links` (only with grouping by label): for a parent group and a child group, every edge between
  them. A partial-tree pass walks these, and so never looks at children that cannot match.

Row 0 of a table is no entry, so 0 means "none" everywhere. The tree being scored is put in a small
DAG of the same layout, which lets one pass give its norm too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from online_tk.arrays import Ints

# numba compiles a function again for each mix of integer types, so arguments are made `wide`. An
# `unsigned` index spares a hot loop the test for a negative one.
wide = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)


class Graph(NamedTuple):
    nodes: Ints
    groups: Ints
    links: Ints
    pool: Ints


# The columns of every table. BUCKET heads the hash chain whose number is the row's; it has nothing
# to do with the row's own entry. KEY and LENGTH locate the key in the pool.
BUCKET, HASH, NEXT, KEY, LENGTH, REFS = range(6)
# Row 0 uses them for the first free row, the highest row ever used and the number of entries.
FIRST_FREE, HIGHEST, ENTRIES = NEXT, KEY, REFS

# A node's REFS counts its occurrences in all trees. KIND is what its label is matched by: the label
# itself, or a word's part of speech. WORD is a word's column of similarities, or -1.
GROUP, PLACE, KIND, WORD, NODE_COLUMNS = range(6, 11)

# A group or link owns SIZE records in the pool from START, with ROOM for more. A group also knows
# its first HOLE and its LEAF (as place + 1), how many members are too WIDE to have links, and its
# RUN of weights.
START, SIZE, ROOM, HOLE, LEAF, WIDE, RUN, RUN_LENGTH, GROUP_COLUMNS = range(6, 15)
LINK_COLUMNS = ROOM + 1

# A member's record. By production: the node, then each child's group and place. By label: the node,
# its WORD and its arity. A link's record: the parent's place · NARROW + the child's position, then
# the child's place.
LABEL_RECORD = 3
LINK_RECORD = 2
NARROW = 8  # The most children of a node with links: one cache line of partial sums.

# A stored tree is the DAG node of each of its own nodes, in preorder, in a chain of chunks. Chunks
# are all one size, so the kernel row is one loop with no branch. Row 0 heads the free chunks.
CHUNK = 8
OWNER, NEXT_CHUNK, CHUNK_COLUMNS = range(CHUNK, CHUNK + 3)  # OWNER is the tree's slot + 1.

# The rows of an encoded tree, which has a column for each node in preorder. Without word
# similarity it has only the first two.
LABELS, ARITIES, KINDS, WORDS = range(4)

# A plan has a row for each node n of the tree being scored: the group that n MATCHes, the start of
# its ROW of Δ values, the start of that group's block of SUMS, and where its TWIN's sum is.
MATCH, ROW, SUMS, TWIN, READERS, NEXT_FREE, PLAN_COLUMNS = range(7)

# A pass yields s(u) = Σₙ Δ(n, u) in blocks, one for each matched group: the group's number, a BULK
# value that counts for every member, then one value for each place.
BULK, BLOCK_HEAD = 1, 2

# What a call of a pass is to do.
MEASURE, COMPARE = 1, 2

# The Δ values that one pass may hold at a time: 1 GiB. Past it, the sums have the length REFUSED.
MAX_CELLS = 1 << 27
REFUSED = 1
