"""How a DAG lies in flat arrays.

Four hash tables hold one entry a row, and keep everything of variable length in one pool:

- `labels`: the labels in use. A key is the text, four bytes to an integer.
- `nodes`: the distinct subtrees. A node's key is its label's row, then its children's rows.
- `groups`: the nodes that can match one another, keyed by production or by label. Each member has
  a *place* in its group that never changes, so a pass keeps Δ(n, ·) as one contiguous row and finds
  a child's Δ by a look-up. A member that goes leaves a hole, whose node is 0, for the next to fill.
  A group also lists where its members occur in the stored trees, which gives the kernel row.
- `links`: for a parent group, a child group and a position among the children, every such edge. A
  pass walks these, and so never looks at children that cannot match. With grouping by label, a wide
  node has a single edge instead, to group 0, which only lists it. With grouping by production,
  wide nodes and edges to leaves are left out.

Row 0 of a table is no entry, so 0 means "none" everywhere. The tree being scored is put in a small
DAG of the same layout, which lets one pass give its norm too.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.jit.bare import Bundle, opener
from online_tk.utils.arrays import Floats, Ints


class Graph(NamedTuple):
    nodes: Ints
    groups: Ints
    links: Ints
    pool: Ints


class Store(NamedTuple):
    """The stored trees, and all else that a pass reads."""

    graph: Graph
    labels: Ints
    trees: Ints
    scales: Floats  # For each tree 1 / ‖z‖ or, for a giant whose norm is too large, −log ‖z‖.
    weights: Floats
    settings: Floats


class Words(NamedTuple):
    """What a pass is told about a tree whose words match by similarity."""

    marks: Ints  # The rows KINDS and WORDS, with a column for each node in preorder.
    among: Floats  # σ among the tree's words.
    sigma: Floats  # σ between them and those of the DAG that it is compared with.


# The columns of every table. NEXT goes on along a hash chain. KEY and LENGTH find the key in the
# pool.
HASH, NEXT, KEY, LENGTH, REFS = range(5)
# Row 0 uses them for where in the pool the heads of the chains are, as many as the table has rows;
# the first free row; the highest row ever used; and the number of entries.
BUCKETS = HASH
FIRST_FREE = NEXT
HIGHEST = KEY
ENTRIES = REFS

# The pool starts with the number of integers handed out, then a free list for each size of block.
POOL_HEAD = 128

# A label's REFS counts the nodes that have it.
LABEL_COLUMNS = 5
# A node's REFS counts its occurrences in all trees. KIND is what its label is matched by: the label
# itself, or a number below 0 for a part of speech. WORD is a word's column of similarities, or -1.
GROUP, PLACE, KIND, WORD, NODE_COLUMNS = range(5, 10)

# A link owns SIZE records in the pool from START, with ROOM for more. A group has such a list of
# members, and one of occurrences in the next three columns. It also knows its first HOLE and its
# LEAF (as place + 1), the most children that a member with links has had, and its RUN of weights.
START, SIZE, ROOM, LINK_COLUMNS = range(5, 9)
OCCURRENCES = 3
HOLE, LEAF, WIDEST, RUN, RUN_LENGTH, GROUP_COLUMNS = range(11, 17)

# A member's record. By production: the node, then each child's group and place. By label: the node,
# its WORD and its arity.
LABEL_RECORD = 3
# A link's record: the parent's place and the child's.
LINK_RECORD = 2
LINK_KEY = 3
NARROW = 8  # The most children of a node that has a link for each.
# An occurrence's record: the node's place, the tree's slot, and where the tree keeps the record's
# number. A stored tree has, for each of its nodes in preorder, the DAG's node and that number.
OCCURRENCE_RECORD = 3
TREE_RECORD = 2

# The columns of the table of stored trees: where a tree's records start, and how many there are.
FIRST, COUNT, TREE_COLUMNS = range(3)

# The rows of a tree's marks: each node's KIND, or 0 for its label, and its WORD.
KINDS, WORDS = range(2)

# A plan has a row for each node n of the tree being scored: the group that n MATCHes, the start of
# its ROW of Δ values, the start of that group's block of SUMS, and where its TWIN's sum is.
MATCH, ROW, SUMS, TWIN, READERS, NEXT_FREE, PLAN_COLUMNS = range(7)

# A pass yields s(u) = Σₙ Δ(n, u) in blocks, one for each matched group: the group's number, a BULK
# value that counts for every member, then one value for each place.
BULK = 1
BLOCK_HEAD = 2

# A pass's settings. SMOOTH says whether words match by similarity. STOP is for subset trees, and MU
# and MAX_LENGTH are for partial trees.
LAM, LEAF_WEIGHT, SMOOTH, STOP, MU, MAX_LENGTH = range(6)

# What a call of a pass is to do: find K(x, x); find the sums against the stored trees; read from
# those the kernel row or the scores; and divide these by the norms.
MEASURE, COMPARE, READ_ROW, READ_SCORES, NORMALIZE = (1 << bit for bit in range(5))

# The Δ values that one pass may hold at a time: 1 GiB. Past it, the sums have the length REFUSED.
MAX_CELLS = 1 << 27
REFUSED = 1


def new_store(settings: Floats) -> Store:
    widths = NODE_COLUMNS, GROUP_COLUMNS, LINK_COLUMNS, LABEL_COLUMNS
    nodes, groups, links, labels = tables = [np.zeros((64, width), np.int32) for width in widths]
    graph = Graph(nodes, groups, links, np.zeros(POOL_HEAD + 4 * 64, np.int32))
    for table in tables:
        table[0, BUCKETS] = POOL_HEAD + graph.pool[0]
        graph.pool[0] += len(table)
    trees = np.zeros((0, TREE_COLUMNS), np.int32)
    return Store(graph, labels, trees, np.zeros(0), np.zeros((0, 0)), settings)


open_store = opener(new_store(np.zeros(0)))
_NO_WORDS = Words(np.zeros((2, 0), np.int32), np.zeros((0, 0)), np.zeros((0, 0)))
open_words = opener(_NO_WORDS)
NO_WORDS = Bundle(_NO_WORDS)
