"""Every fragment of a tree with its coordinate, listed straight from the definitions."""

import itertools
import math
import random
from collections import Counter

import online_tk as tk
from online_tk import Tree
from online_tk.kernels import PTK, SST, ST
from tests.learners.streams import supports_of
from tests.reference import random_tree

KERNELS = [
    ST(),
    ST(lam=1, normalize=False),
    SST(),
    SST(lam=0.7, leaf_weight=2),
    SST(lam=1, normalize=False),
    PTK(),
    PTK(lam=0.6, mu=0.9, leaf_weight=5),
    PTK(lam=0.9, mu=0.7, max_length=2, normalize=False),
    PTK(lam=0.5, leaf_weight=0, max_length=1),
    PTK(lam=1, mu=1),
]


def whole(kernel, node):
    inner = sum(not part.is_leaf for part in node.subtrees())
    return [(node, kernel.lam ** (inner / 2))] if inner else []


def subset(kernel, node):
    if node.is_leaf:
        return []
    choices = [[(Tree(child.label), 1.0), *subset(kernel, child)] for child in node.children]
    return [joined(node, picked, math.sqrt(kernel.lam)) for picked in itertools.product(*choices)]


def partial(kernel, node):
    own, children = math.sqrt(kernel.mu), node.children
    end = kernel.lam * (math.sqrt(kernel.leaf_weight) if node.is_leaf else 1)
    found = [(Tree(node.label), own * end)]
    for length in range(1, min(len(children), kernel.max_length or math.inf) + 1):
        for kept in itertools.combinations(range(len(children)), length):
            gaps = kernel.lam ** (kept[-1] - kept[0] + 1 - length)
            choices = [partial(kernel, children[i]) for i in kept]
            found += [joined(node, picked, own * gaps) for picked in itertools.product(*choices)]
    return found


def joined(node, picked, factor):
    return Tree(node.label, [f for f, _ in picked]), factor * math.prod(v for _, v in picked)


def features(kernel, tree):
    """φ_f(tree) for each fragment f, over the tree's norm if the kernel is normalised."""
    values = Counter()
    for node in tree.subtrees():
        for fragment, value in {ST: whole, SST: subset, PTK: partial}[type(kernel)](kernel, node):
            values[fragment] += value
        if isinstance(kernel, SST) and node.is_leaf:
            values[node] += math.sqrt(kernel.lam * kernel.leaf_weight)
    norm = math.hypot(*values.values()) if kernel.normalize else 1
    return {fragment: value / norm for fragment, value in values.items() if value}


def weights(model, label, kernel=None, part=lambda view: view):
    """A classifier's weight for each fragment, where it is not 0."""
    totals, output = Counter(), model.classes.index(label)
    for key, view in zip(model.support, supports_of(model).views, strict=True):
        for fragment, value in features(kernel or model.kernel, part(view)).items():
            totals[fragment] += model.support.weights(key)[output] * value
    return {fragment: total for fragment, total in totals.items() if abs(total) > 1e-11}


def small_trees(seed, count):
    rng = random.Random(seed)
    trees = (random_tree(rng) for _ in itertools.count())
    return list(itertools.islice((tree for tree in trees if len(tree) <= 11), count))


def trained(kernel, seed=0, count=24, learner=tk.OnlineSVM, **settings):
    model = learner(kernel, **settings)
    for number, tree in enumerate(small_trees(seed, count)):
        model.learn_one(tree, "abc"[number % 3])
    return model
