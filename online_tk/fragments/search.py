"""The search for the best fragments: by size, growing only those that can still be among them.

A fragment is known by its occurrences. All that growth needs of one is the node of its last step
and its value so far, so those that share that node are added up, and a fragment never has more
occurrences than the forest has nodes. Its weight is Σ value · w(root). Adding up the positive and
the negative roots apart bounds the weight of all that can grow from it.

References
----------
Kudo and Matsumoto (2004). A boosting algorithm for classification of semi-structured text. EMNLP.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from online_tk.fragments.growth import Growth
from online_tk.jit.compiled import compiled, helper, routine
from online_tk.utils.arrays import Floats, Ints

# What is maximised, given a fragment's weight in each column.
FIRST, LENGTH, PRODUCT = range(3)  # The first; their Euclidean length; the first times the second.

# The columns of `Found.steps`.
PREVIOUS, DEPTH, WITNESS, ABOVE, KEPT, START, STOP = range(7)
# The entries of `Found.counts`.
FRAGMENTS, OCCURRENCES, WORK, CUT = range(4)


class Goal(NamedTuple):
    measure: int
    n: int
    row_of: Ints  # For each node where fragments may start, its row of `weights`.
    weights: Floats
    cancelled: float  # A weight counts as 0 if it is under this part of its terms.


class Found(NamedTuple):
    """The fragments that were among the best, or worth growing, when they were met.

    A row of `steps` holds the fragment that it grew from, and of its last step: the depth, one
    node that it took in, the fragment whose last step was the parent's, and how many of the
    parent's children are now kept. Last is where its occurrences lie.
    """

    steps: Ints
    scores: Floats
    bounds: Floats
    counts: Ints


class Occurrences(NamedTuple):
    """Values leave out the last node's `end`, which applies only if it stays childless."""

    nodes: Ints
    values: Floats


class Scratch(NamedTuple):
    """Room to group occurrences by key, as linked lists, and to add up one group."""

    heads: Ints  # For each key, its first occurrence or -1.
    links: Ints  # For each occurrence, the next with its key or -1.
    sums: Floats


@compiled
def search(
    growth: Growth, goal: Goal, found: Found, old: Occurrences, new: Occurrences, max_work: int
) -> None:
    """Fill `found`. When room or work runs out, the least promising go, and `CUT` is set."""
    size = len(growth.stop)
    steps = found.steps
    counts = found.counts
    best = [0.0]  # A heap of the n highest scores; 0 stands in until there are that many.
    extended = Occurrences(np.empty(size, np.int32), np.empty(size))
    n_columns = goal.weights.shape[1]
    scratch = Scratch(np.full(size, -1), np.empty(size, np.int64), np.empty((4, n_columns)))
    carried = np.zeros(size)
    parents = np.empty((2, size), np.int64)
    lifted = np.empty(size)
    marks = np.zeros(size, np.int64)
    mark = 0

    count = int(counts[OCCURRENCES])
    for node in range(size):
        if goal.row_of[node] >= 0 and growth.first_value[node] > 0.0:
            extended.nodes[count] = node
            extended.values[count] = growth.first_value[node]
            count += 1
    step = np.array([-1, 0, 0, -1, 1])
    _keep_promising(growth, goal, found, step, extended, count, new, best, scratch)

    level = 0
    while level < counts[FRAGMENTS]:
        # Not a comprehension: numba would inline it, and drop the writes to `extended` as dead.
        waiting = [(0.0, 0)]
        for fragment in range(level, counts[FRAGMENTS]):
            heapq.heappush(waiting, (-found.bounds[fragment], fragment))
        level = counts[FRAGMENTS]
        old, new = new, old
        counts[OCCURRENCES] = 0
        while -waiting[0][0] > _threshold(best, goal.n):
            if counts[WORK] > max_work:
                counts[CUT] = 1
                return
            fragment = last = heapq.heappop(waiting)[1]
            count = n_nodes = 0
            for i in range(steps[fragment, START], steps[fragment, STOP]):
                node = old.nodes[i]
                count = _extend_to_children(growth, node, old.values[i], extended, count)
                parents[0, n_nodes] = node
                lifted[n_nodes] = old.values[i] * growth.end[node]
                n_nodes += 1
            step[PREVIOUS] = fragment
            step[DEPTH] = steps[fragment, DEPTH] + 1
            step[ABOVE] = fragment
            step[KEPT] = 1
            _keep_promising(growth, goal, found, step, extended, count, new, best, scratch)

            # Then a later sibling of the last node, or of each of its ancestors in the fragment.
            while steps[last, DEPTH]:
                mark = mark + 1
                count = 0
                below = n_nodes
                n_nodes = 0
                for i in range(below):
                    node = parents[0, i]
                    carried[node] = lifted[i]
                    parent = growth.parent[node]
                    if marks[parent] != mark:
                        marks[parent] = mark
                        parents[1, n_nodes] = parent
                        n_nodes += 1
                for i in range(n_nodes):
                    parents[0, i] = parents[1, i]
                    count, lifted[i], work = _extend_to_siblings(
                        growth, parents[0, i], carried, extended, count
                    )
                    counts[WORK] += work
                if steps[last, KEPT] < growth.max_length:
                    step[DEPTH] = steps[last, DEPTH]
                    step[ABOVE] = steps[last, ABOVE]
                    step[KEPT] = steps[last, KEPT] + 1
                    _keep_promising(growth, goal, found, step, extended, count, new, best, scratch)
                last = steps[last, ABOVE]


@helper
def _threshold(best: list[float], n: int) -> float:
    return best[0] if len(best) == n else 0.0


@helper
def _extend_to_children(
    growth: Growth, node: int, value: float, extended: Occurrences, count: int
) -> int:
    child = node + 1
    while child < growth.stop[node]:
        if growth.value[child]:
            extended.nodes[count] = child
            extended.values[count] = value * growth.value[child]
            count += 1
        child = growth.stop[child]
    return count


@helper
def _extend_to_siblings(
    growth: Growth, parent: int, carried: Floats, extended: Occurrences, count: int
) -> tuple[int, float, int]:
    """Extend the occurrences `carried` by some children to the children after those.

    Give the new count, the total that was carried, and the number of children.
    """
    child = parent + 1
    running = 0.0
    total = 0.0
    work = 0
    while child < growth.stop[parent]:
        if running and growth.value[child]:
            extended.nodes[count] = child
            extended.values[count] = running * growth.value[child]
            count += 1
        running = running * growth.gap + carried[child]
        total = total + carried[child]
        carried[child] = 0.0
        child = growth.stop[child]
        work = work + 1
    return count, total, work


@routine
def _keep_promising(
    growth: Growth,
    goal: Goal,
    found: Found,
    step: Ints,
    extended: Occurrences,
    count: int,
    new: Occurrences,
    best: list[float],
    scratch: Scratch,
) -> None:
    """Group the occurrences into fragments, and keep those that are or may become the best."""
    heads, links, sums = scratch
    keys = growth.key if step[DEPTH] else growth.first_key
    counts = found.counts
    for i in range(count - 1, -1, -1):
        links[i] = heads[keys[extended.nodes[i]]]
        heads[keys[extended.nodes[i]]] = i
    counts[WORK] += count * (step[DEPTH] + 1 + sums.shape[1] // 8) + 8
    for first in range(count):
        if heads[keys[extended.nodes[first]]] < 0:
            continue
        heads[keys[extended.nodes[first]]] = -1
        length = _add_up(growth, goal, extended, first, links, step[DEPTH], sums)
        score, bound = _measure(goal, sums)
        threshold = _threshold(best, goal.n)
        if score <= threshold and bound <= threshold:
            continue
        number = counts[FRAGMENTS]
        start = counts[OCCURRENCES]
        if number == len(found.scores):
            counts[CUT] = 1
            counts[WORK] = 1 << 62
            continue
        if bound > threshold and start + length > len(new.nodes):
            counts[CUT] = 1
            bound = 0.0
            if score <= threshold:
                continue
        if score > threshold:
            if len(best) == goal.n:
                heapq.heappop(best)
            heapq.heappush(best, score)
        at = start
        i = first if bound > threshold else -1
        while i >= 0:
            new.nodes[at] = extended.nodes[i]
            new.values[at] = extended.values[i]
            at = at + 1
            i = links[i]
        for column in range(START):
            found.steps[number, column] = step[column]
        found.steps[number, WITNESS] = extended.nodes[first]
        found.steps[number, START] = start
        found.steps[number, STOP] = at
        found.scores[number] = score
        found.bounds[number] = bound
        counts[FRAGMENTS] = number + 1
        counts[OCCURRENCES] = at


@helper
def _add_up(
    growth: Growth, goal: Goal, extended: Occurrences, i: int, links: Ints, depth: int, sums: Floats
) -> int:
    """Add up one fragment's occurrences, and count them.

    The rows of `sums` are Σ w and Σ |w| times the value, then times the most that it can become.
    """
    for column in range(sums.shape[1]):
        sums[0, column] = sums[1, column] = sums[2, column] = sums[3, column] = 0.0
    length = 0
    while i >= 0:
        node = root = np.int64(extended.nodes[i])
        # Bounds on the factor from later siblings: when adding one is optional, and when needed.
        optional = 1.0
        needed = 0.0
        for _ in range(depth):
            beside = growth.beside[root]
            optional = optional * max(1.0, beside)
            needed = max(needed, beside)
            root = growth.parent[root]
        needed = optional if needed > 1.0 else needed
        value = extended.values[i] * growth.end[node]
        most = max(extended.values[i] * growth.below[node] * optional, value * needed)
        for column in range(sums.shape[1]):
            weight = goal.weights[goal.row_of[root], column]
            sums[0, column] += weight * value
            sums[1, column] += abs(weight) * value
            sums[2, column] += weight * most
            sums[3, column] += abs(weight) * most
        i = links[i]
        length = length + 1
    return length


@helper
def _measure(goal: Goal, sums: Floats) -> tuple[float, float]:
    """A fragment's score, and a bound on that of every fragment that grows from it."""
    score = bound = 0.0
    for column in range(sums.shape[1]):
        if abs(sums[0, column]) <= goal.cancelled * sums[1, column]:
            sums[0, column] = 0.0
        score += sums[0, column] ** 2
        bound += (0.5 * (sums[3, column] + abs(sums[2, column]))) ** 2
    if goal.measure == LENGTH:
        return np.sqrt(score), np.sqrt(bound)
    score = sums[0, 0]
    bound = 0.5 * (sums[3, 0] + sums[2, 0])
    if goal.measure == PRODUCT:
        return score * sums[0, 1], bound * sums[3, 1]
    return score, bound
