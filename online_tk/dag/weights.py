"""The weight w(u) of each node, with a column for each output.

A group's weights lie together, in the order of its places, so that a score reads them as one run.
They start with their sum over the group, which bulk values multiply. A group that outgrows its run
moves to the end of the array; when that is full, the runs in use are packed into a new one.
"""

from __future__ import annotations

import numpy as np

from online_tk.arrays import Floats, Ints
from online_tk.compiled import lean_helper, linked
from online_tk.dag.layout import (
    CHUNK,
    GROUP,
    HIGHEST,
    NARROW,
    NEXT_CHUNK,
    PLACE,
    ROOM,
    RUN,
    RUN_LENGTH,
    SIZE,
    Graph,
    wide,
)


@lean_helper
def _move(groups: Ints, group: int, old: Floats, new: Floats) -> None:
    """Give the group a run at the end of those in `new`. Row 0 of `groups` knows that end."""
    start = groups[0, RUN]
    for i in range(groups[group, RUN_LENGTH] if len(old) else 0):
        for output in range(new.shape[1]):
            new[start + i, output] = old[groups[group, RUN] + i, output]
    groups[group, RUN], groups[group, RUN_LENGTH] = start, 1 + groups[group, ROOM]
    groups[0, RUN] += groups[group, RUN_LENGTH]


@linked
def repack(groups: Ints, old: Floats) -> Floats:
    """The same weights in a new array, with room to grow. An `old` with no rows means zeros."""
    needed = 0
    for group in range(1, groups[0, HIGHEST] + 1):
        needed += 1 + groups[group, ROOM] if groups[group, SIZE] else 0
    new = np.zeros((needed + needed // 2 + 8 * NARROW, old.shape[1]))
    groups[0, RUN] = 0
    for group in range(1, groups[0, HIGHEST] + 1):
        if groups[group, SIZE]:
            _move(groups, group, old, new)
    return new


@linked
def accommodate(z: Graph, chunks: Ints, chunk: int, weights: Floats) -> bool:
    """Find room for the weights of a tree that has just gone in, or say that there is none."""
    while chunk:
        for i in range(CHUNK):
            group = wide(z.nodes[chunks[chunk, i], GROUP])
            if group and z.groups[group, SIZE] >= z.groups[group, RUN_LENGTH]:
                # Weights are read a whole line at a time, even the last node's.
                if z.groups[0, RUN] + z.groups[group, ROOM] + NARROW >= len(weights):
                    return False
                _move(z.groups, group, weights, weights)
        chunk = wide(chunks[chunk, NEXT_CHUNK])
    return True


@linked
def spread(z: Graph, chunks: Ints, firsts: Ints, changes: Floats, weights: Floats) -> None:
    """Add each tree's change of weight to the nodes that it contains."""
    for tree in range(len(firsts)):
        chunk = wide(firsts[tree])
        while chunk:
            for i in range(CHUNK):
                node = chunks[chunk, i]
                run = z.groups[z.nodes[node, GROUP], RUN]
                for output in range(changes.shape[1] if node else 0):
                    weights[run, output] += changes[tree, output]
                    weights[run + 1 + z.nodes[node, PLACE], output] += changes[tree, output]
            chunk = wide(chunks[chunk, NEXT_CHUNK])
