"""The DAG under adds, reweightings and removals."""

import functools
import itertools
import random

import numpy as np
import pytest

import online_tk as tk
from online_tk.dag import layout, tables
from online_tk.kernels import PTK, SPTK, SST, SSTK, ST
from tests import reference
from tests.dag.test_tree_kernels import LABELS, made_up

KERNELS = [
    (ST, reference.st, {}),
    (SST, reference.sst, {"leaf_weight": 1}),
    (PTK, reference.ptk, {"leaf_weight": 5}),
    (SSTK, reference.sst, {"similarity": made_up, "words": "leaves"}),
    (SPTK, reference.ptk, {"similarity": made_up, "words": "leaves"}),
]


@pytest.mark.parametrize(("kernel", "slow", "parameters"), KERNELS)
def test_the_score_is_the_plain_sum_after_any_changes(kernel, slow, parameters):
    rng = random.Random(0)
    pool = [reference.random_tree(rng, LABELS) for _ in range(40)]
    pool += [tk.Tree("A", rng.choices(LABELS, k=9)) for _ in range(2)]
    queries = pool[-5:-1]
    slow = functools.cache(slow)
    values = {x: [reference.normalized(slow, q, x, **parameters) for q in queries] for x in pool}
    for n_outputs in 1, 3, 11:
        change_and_check(tk.SupportSet(kernel(**parameters), n_outputs=n_outputs), queries, values)


def change_and_check(support, queries, values):
    pool, n_outputs, held = list(values), support.n_outputs, {}
    rng, numbers = random.Random(n_outputs), np.random.default_rng(n_outputs)
    for step in range(400):
        weights = numbers.normal(size=n_outputs) * 10.0 ** rng.randint(-2, 2)
        if not held or rng.random() < (0.6 if step % 200 < 100 else 0.2):
            x = rng.choice(pool)
            held[support.add(x, weights)] = x, weights
        elif rng.random() < 0.7:
            support.remove(key := rng.choice(list(held)))
            del held[key]
        else:
            support.update(key := rng.choice(list(held)), weights)
            held[key] = held[key][0], held[key][1] + weights
        if step % 3 == 0:
            q = rng.randrange(len(queries))
            expected = sum((w * values[x][q] for x, w in held.values()), np.zeros(n_outputs))
            size = sum(np.abs(w).sum() for _, w in held.values())
            np.testing.assert_allclose(
                support.score(queries[q]), expected, rtol=0, atol=1e-9 * size
            )
            row = [values[held[key][0]][q] for key in support]
            np.testing.assert_allclose(support.row(queries[q]), row, atol=1e-12)
            assert support.n_nodes == len({t for x, _ in held.values() for t in x.subtrees()})

    for key in held:
        support.remove(key)
    (*graph, _), labels, *_ = support._supports().index.inner.dag.arrays
    assert len(support) == 0
    assert [table[0, layout.ENTRIES] for table in (*graph, labels)] == [0, 0, 0, 0]
    assert not support.score(pool[0]).any()


@pytest.mark.parametrize(("kernel", "slow", "parameters"), KERNELS[:3])
def test_rows_where_many_subtrees_share_a_production(kernel, slow, parameters):
    rng = random.Random(0)
    query = tk.Tree("A", [reference.random_tree(rng, "AB", 3, 2) for _ in range(5)])
    support = tk.SupportSet(kernel(**parameters, normalize=False))
    held = {}
    for step in range(150):
        x = tk.Tree(rng.choice("AB"), [reference.random_tree(rng, "AB", 2, 2) for _ in range(2)])
        held[support.add(x, [1.0])] = slow(query, x, **parameters)
        if step > 80:
            key = rng.choice(list(held))
            support.remove(key)
            del held[key]
        np.testing.assert_allclose(support.row(query), [held[k] for k in support], rtol=1e-11)


def test_a_huge_weight_leaves_no_trace():
    support = tk.SupportSet(PTK())
    support.add("(S (A a) (B b))", [1e-3])
    before = support.score("(S (A a))")
    key = support.add("(S (A a) (C c))", [1e15])
    assert support.score("(S (A a))") > 1e14
    support.remove(key)
    assert support.score("(S (A a))") == pytest.approx(before, rel=1e-12)


@pytest.mark.parametrize(("kernel", "slow", "parameters"), KERNELS[:3])
def test_labels_match_only_if_all_their_bytes_do(kernel, slow, parameters):
    """Labels are looked up four bytes at a time. Half of these are stored, and half unknown."""
    labels = ["a" * n + end for n in range(10) for end in ("b", "\x01", "\0", "é", "\x80", "😀")]
    xs = [tk.Tree("R", [tk.Tree(a, [b]), a]) for a, b in itertools.pairwise(labels)]
    gram = kernel(**parameters, normalize=False).gram(xs, xs[::4])
    np.testing.assert_allclose(gram, [[slow(x, z, **parameters) for z in xs[::4]] for x in xs])
    normalized = [reference.normalized(slow, x, xs[8], **parameters) for x in xs]
    np.testing.assert_allclose(kernel(**parameters).gram(xs, xs[8:9])[:, 0], normalized)


def test_keys_with_one_hash_stay_apart():
    seen, rng = {}, random.Random(0)
    while True:
        key = np.array([rng.randrange(1 << 20), rng.randrange(1 << 20)], np.int32)
        other = seen.setdefault(tables.digest(key, 0, 2), key)
        if (other != key).any():
            break
    table, pool = np.zeros((8, layout.LINK_COLUMNS), np.int32), np.zeros(200, np.int32)
    table[0, layout.BUCKETS] = tables.allocate(pool, len(table))
    code = tables.digest(key, 0, 2)
    first, second = (tables.intern(table, pool, code, k, 2, 0) for k in (key, other))
    assert first != second
    tables.discard(table, pool, second, 0)
    assert tables.intern(table, pool, code, key, 2, 0) == first


@pytest.mark.needs_jit
@pytest.mark.parametrize("kernel", [SST(), PTK()])
def test_storage_is_reused_as_words_come_and_go(kernel):
    support, keys, sizes = tk.SupportSet(kernel), [], []
    for i in range(1500):
        tree = f"(S (N n{i}) (V v{i}) (P (N m{i}) (X x{i % 7})))"
        keys.append(support.add(tree, [1.0]))
        if len(keys) > 20:
            support.remove(keys.pop(0))
        support.score(tree)
        sizes.append(support.nbytes)
    assert max(sizes[1000:]) <= 1.02 * max(sizes[:500])
