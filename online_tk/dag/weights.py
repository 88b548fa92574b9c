"""The weight w(u) of each node, with a column for each output.

A group's weights lie together, in the order of its places, so that a score reads them as one run.
They start with their sum over the group, which bulk values multiply. A group that outgrows its run
moves to the end of the array; when that is full, the runs in use are packed into a new one.
"""

from __future__ import annotations

import numpy as np

from online_tk.dag.layout import (
    COUNT,
    FIRST,
    GROUP,
    PLACE,
    ROOM,
    RUN,
    RUN_LENGTH,
    SIZE,
    TREE_RECORD,
    open_store,
)
from online_tk.jit.bare import LINE, Handle, bare
from online_tk.jit.compiled import compiled
from online_tk.utils.arrays import Floats, Ints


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
def spread(handle: Handle, trees: Ints, changes: Floats) -> None:
    """Add each tree's change of weight to the nodes that it contains."""
    graph, _, _, _, weights, _ = open_store(handle)
    nodes, groups, _, pool = graph
    trees = bare(trees)
    changes = bare(changes)
    for tree in range(len(trees)):
        for i in range(trees[tree, COUNT]):
            node = pool[trees[tree, FIRST] + TREE_RECORD * i]
            run = groups[nodes[node, GROUP], RUN]
            own = run + 1 + nodes[node, PLACE]
            for output in range(changes.shape[1]):
                weights[run, output] += changes[tree, output]
                weights[own, output] += changes[tree, output]
