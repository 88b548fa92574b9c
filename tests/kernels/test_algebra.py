import math

import numpy as np
import pytest

from online_tk import InputError
from online_tk.kernels import PTK, RBF, SST, Forest, Lexical, Linear
from online_tk.kernels.indexes.dag import DagIndex
from tests.kernel_list import SIMILARITY

A, B = Linear(), RBF(2)


@pytest.mark.parametrize(
    ("kernel", "text"),
    [
        (sum([A]), "Linear()"),
        (1 * A**1 + 0, "Linear()"),
        (sum([A, B]) / 2, "0.5 * Linear() + 0.5 * RBF(gamma=2.0)"),
        (np.float32(2) * (1 + A + 2), "2.0 * Linear() + 6.0"),
        (A * (B * A), "Linear() * RBF(gamma=2.0) * Linear()"),
        (A * B * 3, "3.0 * (Linear() * RBF(gamma=2.0))"),
        ((A**2) ** 3.0, "(Linear() ** 2) ** 3"),
        (A.normalized(), "Linear(normalize=True)"),
        ((A + 1).normalized() + A, "(Linear() + 1.0).normalized() + Linear()"),
        ((A * A).normalized() * A, "(Linear() * Linear()).normalized() * Linear()"),
    ],
)
def test_a_kernel_prints_as_its_formula(kernel, text):
    assert repr(kernel) == str(kernel) == text


@pytest.mark.parametrize(
    "build",
    [
        lambda: -1 * A,
        lambda: A * math.inf,
        lambda: A + -0.5,
        lambda: A + math.nan,
        lambda: A - B,
        lambda: 1 - A,
        lambda: -A,
        lambda: A / 0,
        lambda: A / B,
        lambda: A**0.5,
        lambda: A**0,
        lambda: A**-1,
        lambda: A**B,
        lambda: 1e200 * (1e200 * A),
        lambda: (A + B).clone({"weights": (1, -1)}),
        lambda: (A + B).clone({"weights": (1,)}),
        lambda: (A + B).clone({"kernels": (A, "rbf")}),
        lambda: (A + B).clone({"kernels": {2: {}}}),
        lambda: (A + B).clone({"kernels": {0: {"gamma": 1}}}),
    ],
)
def test_what_is_not_a_kernel_is_refused(build):
    with pytest.raises(InputError):
        build()


def test_other_operands_are_type_errors():
    with pytest.raises(TypeError):
        A + "rbf"


@pytest.mark.parametrize(
    ("grow", "message"), [(lambda k: k * k, "1,000 parts"), (lambda k: (k + 1) ** 2, "32 deep")]
)
def test_size_is_limited(grow, message):
    kernel = A
    with pytest.raises(InputError, match=message):
        for _ in range(40):
            kernel = grow(kernel)


@pytest.mark.parametrize("kernel", [A**40, A * A * A, 1e200 * A, (A * A * A).normalized()])
def test_overflow_is_refused(kernel):
    with pytest.raises(InputError, match="overflows"):
        kernel([1e60], [1])


def test_clone_changes_nested_parameters():
    kernel = 2 * A + (B * A) ** 2
    changes = {"weights": {0: 3}, "kernels": {1: {"kernel": {"kernels": {0: {"gamma": 5}}}}}}
    assert kernel.clone(changes) == 3 * A + (RBF(5) * A) ** 2
    assert kernel == 2 * A + (RBF(2) * A) ** 2
    assert (A**2).clone({"kernel": B}) == (A**2).clone({"kernel": (RBF, {"gamma": 2})}) == B**2


def test_clone_shares_a_similarity_unless_it_is_changed():
    kernel = Lexical(SIMILARITY) + A
    assert kernel.clone().kernels[0].similarity is SIMILARITY
    changed = kernel.clone({"kernels": {0: {"similarity": {"threshold": 0.6}}}})
    assert changed.kernels[0]("cat", "dog") == 0 < kernel.kernels[0]("cat", "dog")


@pytest.mark.parametrize(
    "kernel",
    [(2 * PTK() + SST() + 1).normalized(), Forest(SST()), Forest(SST() + PTK(), pairs="all")],
)
def test_sums_score_without_a_kernel_row(kernel, monkeypatch):
    index = kernel.new_index()
    view = kernel.view("(S (N cat) (V sleeps))")
    index.append(index.probe(view))
    index.reset(1)
    index.reweight(np.array([0]), np.array([[3.0]]))
    probe = index.probe(view)
    monkeypatch.setattr(DagIndex, "row", None)
    assert index.score(probe) == pytest.approx([3 * probe.diagonal])
