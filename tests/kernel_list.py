"""One list of kernels and expressions, each beside a slow version written from its definition."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from online_tk import Tree
from online_tk.kernels import (
    PTK,
    RBF,
    SPTK,
    SST,
    SSTK,
    ST,
    CrossPair,
    Forest,
    Kernel,
    Lexical,
    Linear,
    Polynomial,
    Sequence,
    WordVectors,
)
from tests import reference
from tests.kernels.test_cross_pair import reference as best_renaming

# Each cosine is 0 or far above the threshold, so none is cut and the kernels stay definite.
VECTORS = {"cat": [1, 0, 0, 0], "dog": [1, 1, 1, 1], "fox": [0, 1, 0, 0], "run": [0, 0, 0, 1]}
SIMILARITY = WordVectors(VECTORS)
WORDS = [*VECTORS, "yak"]
TAGGED = ["A", "B", "cat::n", "dog::n", "fox::n", "yak::n", "run::v", "dog::v"]


def cosine(v, w):
    if v not in VECTORS or w not in VECTORS:
        return float(v == w)
    return np.dot(VECTORS[v], VECTORS[w]) / math.hypot(*VECTORS[v]) / math.hypot(*VECTORS[w])


def example(rng):
    """An example with a field for every kind of kernel. Now and then a field is absent."""

    def tree(labels="AB", depth=2):
        return Tree(
            rng.choice(labels),
            [reference.random_tree(rng, labels, depth - 1) for _ in range(rng.randint(1, 3))],
        )

    def parse():
        return Tree("S", [Tree(rng.choice("NV"), [rng.choice(WORDS)]) for _ in range(2)])

    def bag():
        return {
            name: rng.uniform(-1, 1) for name in rng.sample([*"abcdef", 1, 2], rng.randint(0, 4))
        }

    x = {
        "tree": tree(depth=3),
        "tagged": tree(TAGGED),
        "parse": parse(),
        "reply": parse(),
        "text": " ".join(rng.choices(WORDS, k=rng.randint(0, 6))),
        "bow": bag(),
        "vector": [rng.uniform(-1, 1) for _ in range(3)],
        "trees": [tree() if rng.random() < 0.9 else None for _ in range(rng.randint(0, 3))],
        "bows": [bag() for _ in range(rng.randint(0, 3))],
    }
    return {name: None if rng.random() < 0.08 else value for name, value in x.items()}


def examples(n, seed=0):
    rng = random.Random(seed)
    return [example(rng) for _ in range(n)]


def pairs_of_numbers(a, b):
    a, b = (v if isinstance(v, dict) else dict(enumerate(v)) for v in (a, b))
    return [(a.get(name, 0), b.get(name, 0)) for name in a.keys() | b.keys()]


def dot(a, b):
    return sum(u * v for u, v in pairs_of_numbers(a, b))


def rbf(a, b, gamma=1.0):
    return math.exp(-gamma * sum((u - v) ** 2 for u, v in pairs_of_numbers(a, b)))


def sequence(a, b, lam=0.4, max_length=4):
    def features(tokens):
        weights = Counter()
        for length in range(1, max_length + 1):
            for places in itertools.combinations(range(len(tokens)), length):
                weights[tuple(tokens[i] for i in places)] += lam ** (places[-1] - places[0] + 1)
        return weights

    return dot(features(a), features(b))


def words(a, b, **parameters):
    return sequence(a.split(), b.split(), **parameters)


def lexical(a, b):
    return sum(cosine(v, w) for v in a.split() for w in b.split())


def cross_pair(a, b):
    pairs = [(x["parse"], x["reply"]) for x in (a, b)]
    return 0.0 if None in pairs[0] + pairs[1] else best_renaming(*pairs, 0.4, 2, True)


def present(slow, **parameters):
    return lambda a, b: 0.0 if a is None or b is None else slow(a, b, **parameters)


def on(name, slow, **parameters):
    return lambda a, b: present(slow, **parameters)(a[name], b[name])


def unit(slow):
    return lambda a, b: reference.normalized(slow, a, b)


def by_position(slow):
    return lambda a, b: sum(map(slow, a, b))


def all_pairs(slow):
    return lambda a, b: sum(slow(u, v) for u in a for v in b)


class Case(NamedTuple):
    """`slow(a, b)` is what `kernel(a, b)` must give, for examples from `example`."""

    name: str
    kernel: Kernel
    slow: Callable
    definite: bool = True


sst = unit(on("tree", reference.sst))
ptk = unit(on("tagged", reference.ptk))
sptk = unit(on("tagged", reference.ptk, similarity=cosine))
linear = on("bow", dot)
gauss = on("vector", rbf)

CASES = [
    Case("st", ST(on="tree"), unit(on("tree", reference.st))),
    Case("sst", SST(on="tree"), sst),
    Case(
        "sst-raw",
        SST(0.7, leaf_weight=2, normalize=False, on="tree"),
        on("tree", reference.sst, lam=0.7, leaf_weight=2),
    ),
    Case("ptk", PTK(on="tagged"), ptk),
    Case(
        "ptk-raw",
        PTK(0.8, mu=0.6, leaf_weight=3, max_length=2, normalize=False, on="tree"),
        on("tree", reference.ptk, lam=0.8, mu=0.6, leaf_weight=3, max_length=2),
    ),
    Case("sstk", SSTK(SIMILARITY, on="parse"), unit(on("parse", reference.sst, similarity=cosine))),
    Case("sptk", SPTK(SIMILARITY, on="tagged"), sptk),
    Case("lexical", Lexical(SIMILARITY, on="text"), unit(on("text", lexical))),
    Case("sequence", Sequence(on="text"), unit(on("text", words))),
    Case(
        "sequence-characters",
        Sequence(0.7, max_length=2, over="characters", normalize=False, on="text"),
        on("text", sequence, lam=0.7, max_length=2),
    ),
    Case("linear", Linear(on="bow"), linear),
    Case("linear-dense", Linear(on="vector", normalize=True), unit(on("vector", dot))),
    Case(
        "polynomial",
        Polynomial(gamma=0.5, coef0=2, on="bow"),
        on("bow", lambda a, b: (0.5 * dot(a, b) + 2) ** 3),
    ),
    Case(
        "polynomial-dense",
        Polynomial(2, on="vector"),
        on("vector", lambda a, b: (dot(a, b) + 1) ** 2),
    ),
    Case("rbf", RBF(0.3, on="bow"), on("bow", rbf, gamma=0.3)),
    Case("rbf-dense", RBF(on="vector"), gauss),
    Case(
        "forest",
        Forest(SST(), on="trees"),
        on("trees", by_position(unit(present(reference.sst)))),
    ),
    Case(
        "forest-all",
        Forest(PTK(normalize=False), pairs="all", normalize=True, on="trees"),
        unit(on("trees", all_pairs(present(reference.ptk)))),
    ),
    Case(
        "forest-vectors",
        Forest(RBF() + 1, pairs="all", on="bows"),
        on("bows", all_pairs(lambda a, b: rbf(a, b) + 1)),
    ),
    Case(
        "cross-pair",
        CrossPair(max_placeholders=2, on=("parse", "reply")),
        cross_pair,
        definite=False,
    ),
    Case(
        "sum",
        0.5 * PTK(on="tagged") + SST(on="tree") + 0.25,
        lambda a, b: 0.5 * ptk(a, b) + sst(a, b) + 0.25,
    ),
    Case("product", SST(on="tree") * RBF(on="vector"), lambda a, b: sst(a, b) * gauss(a, b)),
    Case("power", (1 + PTK(on="tagged")) ** 3 / 8, lambda a, b: (1 + ptk(a, b)) ** 3 / 8),
    Case(
        "normalized",
        (SST(on="tree") * Linear(on="bow") + 2 * RBF(on="vector")).normalized() + PTK(on="tagged"),
        lambda a, b: (
            unit(lambda u, v: sst(u, v) * linear(u, v) + 2 * gauss(u, v))(a, b) + ptk(a, b)
        ),
    ),
    Case(
        "similarity-inside",
        sum([Lexical(SIMILARITY, on="text") ** 2, SPTK(SIMILARITY, on="tagged")]) / 2,
        lambda a, b: (unit(on("text", lexical))(a, b) ** 2 + sptk(a, b)) / 2,
    ),
]
