"""At a limit the product works within 2 GiB, and one step past it, it refuses."""

import gzip
import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import online_tk as tk
from online_tk.dag.layout import COMPARE
from online_tk.engines.labels import MAX_CLASSES
from online_tk.engines.machine.row_cache import RowCache
from online_tk.engines.machine.supports import Example
from online_tk.kernels import PTK, SST, CrossPair, Forest, Lexical, Sequence
from online_tk.kernels.indexes.dag import MANY_OUTPUTS, DagIndex
from online_tk.trees.syntax import MAX_CHILDREN, MAX_NODES
from online_tk.utils.compression import FREE_BYTES, MAX_EXPANSION
from online_tk.utils.lines import MAX_LINE
from tests import reference
from tests.io.samples import examples
from tests.kernel_list import SIMILARITY
from tests.learners.streams import supports_of
from tests.learners.test_classifiers import STREAM, trained
from tests.stress import shapes


@pytest.mark.needs_jit
def test_the_worst_shapes_go_through_under_the_cap():
    command = [sys.executable, "-m", "tests.stress.at_the_limits", "--quick"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = {row["case"]: row["outcome"] for row in map(json.loads, done.stdout.splitlines())}
    assert outcomes["distinct_children SST"] == outcomes["longest_line"] == "done"
    assert outcomes["chain SST"] == "too deep to explain"


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: SST()(shapes.chain(MAX_NODES + 1), "(A b)"), "20,000 nodes"),
        (lambda: SST()(shapes.many_labels(MAX_NODES + 1), "(A b)"), "20,000 nodes"),
        (lambda: SST()(shapes.equal_children(MAX_CHILDREN + 1), "(A b)"), "5,000 children"),
        (lambda: SST()(shapes.distinct_children(MAX_CHILDREN + 1), "(A b)"), "5,000 children"),
        (lambda: examples("a\t(S " + "w" * (MAX_LINE - 6) + ")\n"), "8 MiB"),
    ],
)
def test_one_past_a_limit_of_trees_and_lines(build, cause):
    with pytest.raises(tk.InputError, match=cause):
        build()


def test_past_the_expansion_nothing_is_read(tmp_path):
    line = b"a\t(S " + b"w" * (FREE_BYTES // 256 - 7) + b")\n"
    (tmp_path / "in.gz").write_bytes(packed := gzip.compress(line * 380))
    assert 1 < 380 * len(line) / (FREE_BYTES + MAX_EXPANSION * len(packed)) < 1.1
    with pytest.raises(tk.InputError, match="expands"):
        next(iter(tk.read(tmp_path / "in.gz")))


@pytest.mark.parametrize(
    ("kernel", "of_size", "limit"),
    [
        (Sequence(max_length=1), lambda n: [f"w{i}" for i in range(n)], 5_000),
        (Forest(SST()), lambda n: ["(A b)"] * n, 1_000),
        (Lexical(SIMILARITY), lambda n: [f"w{i}" for i in range(n)], 20_000),
        (CrossPair(), lambda n: (shapes.many_labels(n), "(A b)"), 1_000),
    ],
)
def test_a_kernels_own_limit_is_exact(kernel, of_size, limit):
    assert kernel.view(of_size(limit)) is not None
    with pytest.raises(tk.InputError, match=f"{limit:,}"):
        kernel(of_size(limit + 1), of_size(2))


@pytest.mark.needs_jit
def test_the_last_class_is_saved_and_the_next_is_refused(tmp_path):
    model = tk.OnlineSVM(SST(), budget=20, steps=0)
    trained(model, [(f"(A w{i})", i) for i in range(MAX_CLASSES)])
    tk.save(model, tmp_path / "model")
    model = tk.load(tmp_path / "model")
    assert len(model.explain_one("(A w0)").scores) == MAX_CLASSES
    before = pickle.dumps(model)
    with pytest.raises(tk.InputError, match="limit of 1,000"):
        model.learn_one("(A b)", "one more")
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(("kernel", "slow"), [(SST, reference.sst), (PTK, reference.ptk)])
def test_with_many_outputs_the_score_is_still_the_plain_sum(kernel, slow):
    rng, numbers = random.Random(0), np.random.default_rng(0)
    support, held = tk.SupportSet(kernel(normalize=False), n_outputs=MANY_OUTPUTS + 1), {}
    for step in range(40):
        tree, weights = reference.random_tree(rng, "AB", 2), numbers.normal(size=MANY_OUTPUTS + 1)
        held[support.add(tree, weights)] = tree, weights
        if step % 3 == 2:
            support.remove(key := rng.choice(list(held)))
            del held[key]
        x = reference.random_tree(rng, "AB", 2)
        expected = sum(slow(x, z) * w for z, w in held.values())
        np.testing.assert_allclose(support.score(x), expected, atol=1e-9)
    assert not support.score({"tree": None}).any()


def test_a_large_tree_does_not_take_a_weight_for_each_node_and_class():
    support = tk.SupportSet(SST(), n_outputs=MAX_CLASSES)
    support.add(shapes.many_labels(), np.ones(MAX_CLASSES))
    assert support.score(shapes.many_labels()) == pytest.approx(1.0)
    assert support.nbytes < 8 * MAX_NODES * MAX_CLASSES / 10


@pytest.mark.parametrize("kernel", [PTK(lam=1, mu=1, normalize=False), SST(lam=1, normalize=False)])
@pytest.mark.needs_jit
def test_an_overflow_never_gets_into_a_model(kernel):
    model = trained(tk.OnlineSVM(kernel), STREAM[:3])
    before = pickle.dumps(model)
    for call in (model.predict_one, lambda x: model.learn_one(x, "huge")):
        with pytest.raises(tk.InputError, match="lower `lam`"):
            call(shapes.equal_children(1100))
    assert pickle.dumps(model) == before


@pytest.mark.needs_jit
def test_a_support_that_has_outgrown_one_pass_still_gets_its_row():
    """The wide tree holds 5,000 rows at once, and the chains make each 30,000 values long."""
    wide = tk.Tree("R", [tk.Tree("A", [tk.Tree("A", [f"w{i}"])]) for i in range(MAX_CHILDREN)])
    chains = [tk.Tree.parse("(A " * 1000 + f"end{i}" + ")" * 1000) for i in range(25)]
    model = tk.KernelPerceptron(SST(0.01), budget=None, average=False)
    supports = supports_of(model)
    supports.add_output()
    for tree in [wide, *chains]:
        supports.append(Example(tree))
    with pytest.raises(tk.InputError, match="1 GiB"):
        supports.meet(Example(wide))
    expected = [1.0] + [model.kernel(chains[0], wide)] * len(chains)
    np.testing.assert_allclose(supports.row_of(0), expected, rtol=1e-6)


def test_learning_is_the_same_when_rows_come_in_pieces(monkeypatch):
    expected = trained(tk.OnlineSVM(budget=12), STREAM[:25]).decision_one(STREAM[50][0])
    model = tk.OnlineSVM(budget=12)
    whole = DagIndex.run
    refused = []

    def run(index, view, tasks, *arrays):
        if index.size > 3 and view is not x and tasks & COMPARE:
            refused.append(view)
            raise tk.InputError("too large")
        return whole(index, view, tasks, *arrays)

    with monkeypatch.context() as patch:
        patch.setattr(DagIndex, "run", run)
        for x, y in STREAM[:25]:
            supports_of(model).cache = RowCache()
            supports_of(model).reserve_rows()
            model.learn_one(x := tk.Tree.parse(str(x)), y)
    assert refused and model.decision_one(STREAM[50][0]) == pytest.approx(expected, abs=1e-5)
