"""Slow tree kernels, written straight from their definitions, and random trees to try them on."""

import functools
import itertools
import math

from online_tk import Tree


def nested(tree):
    """(label, children) pairs; the definitions recurse, so these are for shallow trees only."""
    return tree.label, tuple(nested(child) for child in tree.children)


def nodes(node):
    yield node
    for child in node[1]:
        yield from nodes(child)


def over_node_pairs(delta, a, b):
    return sum(delta(n, m) for n in nodes(nested(a)) for m in nodes(nested(b)))


def production(node):
    return node[0], [child[0] for child in node[1]]


def is_preterminal(node):
    return len(node[1]) == 1 and not node[1][0][1]


def sigma(n, m, similarity, words):
    def word(node):
        lemma, mark, tag = node[0].removeprefix("LEX##").rpartition("::")
        if mark and lemma and tag:
            return lemma, tag
        return (node[0], "") if words == "leaves" and not node[1] else None

    if n[0] == m[0]:
        return 1.0
    v, w = word(n), word(m)
    if similarity is None or not v or not w or v[1] != w[1]:
        return 0.0
    value = similarity(v[0], w[0])
    return value if value >= 0.01 else 0.0


def st(a, b, lam=0.4):
    def delta(n, m):
        return lam ** sum(1 for node in nodes(n) if node[1]) if n[1] and n == m else 0.0

    return over_node_pairs(delta, a, b)


def sst(a, b, lam=0.4, leaf_weight=0.0, similarity=None, words="leaves"):
    def delta(n, m):
        if not n[1] or not m[1]:
            return lam * leaf_weight if n == m else 0.0
        if n[0] == m[0] and is_preterminal(n) and is_preterminal(m):
            return lam * sigma(n[1][0], m[1][0], similarity, words)
        if production(n) != production(m):
            return 0.0
        pairs = zip(n[1], m[1], strict=True)
        return lam * math.prod(1 + (delta(c, d) if c[1] and d[1] else 0) for c, d in pairs)

    return over_node_pairs(delta, a, b)


def ptk(a, b, lam=0.4, mu=0.4, leaf_weight=1.0, max_length=None, similarity=None, words="tagged"):
    @functools.cache
    def delta(n, m):
        match = sigma(n, m, similarity, words)
        if not match:
            return 0.0
        ends = math.prod(1 if node[1] else math.sqrt(leaf_weight) for node in (n, m))
        total = 0.0
        for length in range(1, min(len(n[1]), len(m[1]), max_length or math.inf) + 1):
            for left in itertools.combinations(range(len(n[1])), length):
                for right in itertools.combinations(range(len(m[1])), length):
                    term = lam ** (left[-1] - left[0] + right[-1] - right[0] + 2 - 2 * length)
                    for i, j in zip(left, right, strict=True):
                        term *= delta(n[1][i], m[1][j])
                        if not term:
                            break
                    total += term
        return match * mu * (lam**2 * ends + total)

    return over_node_pairs(delta, a, b)


def normalized(kernel, a, b, **parameters):
    norms = math.sqrt(kernel(a, a, **parameters)) * math.sqrt(kernel(b, b, **parameters))
    return kernel(a, b, **parameters) / norms if norms else 0.0


def random_tree(rng, labels="ABC", depth=3, width=3):
    """Inner nodes and leaves draw on the same few labels, so that every kind of match occurs."""
    arity = rng.randint(0, width) if depth else 0
    return Tree(
        rng.choice(labels), [random_tree(rng, labels, depth - 1, width) for _ in range(arity)]
    )
