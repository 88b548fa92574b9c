import math
import random
from fractions import Fraction

import numpy as np
import pytest

from online_tk import InputError, Tree
from online_tk.kernels import RBF, Linear, Polynomial
from tests.kernel_list import dot, rbf


def test_numeric_fields_are_the_features():
    x = {"a": np.float32(2), "b": True, "c": np.True_, "d": np.int8(3), "e": Fraction(1, 2)}
    others = {"tree": Tree("A"), "text": "1", "gone": None, "vector": [1.0]}
    assert Linear()({**x, **others}, dict.fromkeys([*x, *others], 1)) == 7.5


def test_with_no_numeric_field_the_one_vector_is_taken():
    assert Linear()({"text": "a", "v": np.array([1, 2])}, {"v": (3, 4)}) == 11
    assert Linear()({"text": "a"}, {"b": 1}) == 0
    with pytest.raises(InputError, match=r"several fields hold vectors \('v', 'bow'\)"):
        Linear()({"v": [1], "bow": {"a": 1}}, {})


@pytest.mark.parametrize("kind", [Linear, Polynomial, RBF])
def test_an_absent_field_contributes_nothing(kind):
    matrix = kind(on="v").gram([{"v": None}, {"v": [1.0]}])
    assert matrix[0].tolist() == [0, 0] and matrix[1, 1] > 0


def test_the_zero_vector_goes_with_dicts_and_dense_vectors():
    assert RBF().gram([{}, [1, 1], []])[0] == pytest.approx([1, math.exp(-2), 1])
    assert Polynomial()({}, {"a": 1}) == 1


def test_feature_order_and_zeros_change_nothing():
    rng = random.Random(0)
    items = [(name, rng.uniform(-1e3, 1e3)) for name in [*"abcdef", 10, 9, ("x", 1), None]]
    kernel = Linear()
    view = kernel.view(dict(items))
    for _ in range(10):
        rng.shuffle(items)
        assert kernel.view({**dict(items), "zero": 0, "gone": None}) == view
    assert kernel.view({np.str_("a"): 1, "b": 2}) == kernel.view({"b": 2.0, "a": True})
    assert kernel.view([0.0, 1]) == kernel.view(np.array([-0.0, 1], np.float32))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": math.nan}, "feature 'a' is nan"),
        ({"a": 1, "b": -math.inf}, "feature 'b' is -inf"),
        ({"a": 10**400}, "feature 'a' is inf"),
        ({"a": "1"}, "feature 'a' is '1', not a number"),
        ({"a": 1e200}, "overflows"),
        ([1, math.nan], "entry 1 of the vector is nan"),
        ([1e200], "overflows"),
        ([1, "2"], "expected a dict of numbers or a vector"),
        ([1, [2]], "expected a dict of numbers or a vector"),
        ([1j], "expected a dict of numbers or a vector"),
        (np.ones((2, 2)), r"shape \(2, 2\)"),
        ("words", "expected a dict of numbers or a vector"),
        (3.0, "expected a dict of numbers or a vector"),
    ],
)
@pytest.mark.parametrize("kind", [Linear, RBF])
@pytest.mark.filterwarnings("error")
def test_bad_features_are_refused(kind, value, message):
    with pytest.raises(InputError, match=message):
        kind(on="v").gram([{"v": value}])


def test_none_is_not_an_example():
    with pytest.raises(InputError, match="expected an example"):
        Linear()(None, [1])


def test_a_power_that_overflows_is_refused():
    with pytest.raises(InputError, match="overflows"):
        Polynomial(200)([100], [100])


@pytest.mark.parametrize(
    ("stored", "other", "message"),
    [
        ([1, 2], [1, 2, 3], "3 entries, but the others have 2"),
        ([1, 2], {"a": 1}, "the others are dense"),
        ({"a": 1}, [1, 2], "the others are dicts"),
    ],
)
def test_shapes_must_agree_while_a_support_has_one(stored, other, message):
    kernel = Linear()
    index = kernel.new_index()
    index.append(index.probe(kernel.view(stored)))
    with pytest.raises(InputError, match=message):
        index.probe(kernel.view(other))
    index.remove(0)
    index.append(index.probe(kernel.view(other)))
    assert index.row(index.probe(kernel.view(other))).tolist() == [dot(other, other)]


@pytest.mark.parametrize("shape", [list, lambda values: dict(enumerate(values))])
def test_rbf_is_exact_far_from_the_origin(shape):
    rng = random.Random(1)
    xs = [shape([1.7e9 + rng.random(), rng.choice([0, 0.5]), rng.choice([0, 1])]) for _ in range(9)]
    xs.append(shape([0, 1, 0]))
    expected = [[rbf(a, b) for b in xs] for a in xs]
    assert RBF().gram(xs, xs) == pytest.approx(np.array(expected), abs=1e-12)


def test_ever_new_features_level_off_and_rows_stay_right():
    rng = random.Random(2)
    kernel = Linear()
    index, stored, sizes = kernel.new_index(), [], []
    for step in range(3000):
        x = {name: rng.random() for name in [f"new{step}", f"pair{step // 2}", step % 7, "all"]}
        probe = index.probe(kernel.view(x))
        if step % 37 == 0:
            assert index.row(probe) == pytest.approx([dot(x, z) for z in stored])
        index.append(probe)
        stored.append(x)
        if len(stored) > 50:
            slot = rng.randrange(len(stored))
            index.remove(slot)
            stored[slot] = stored[-1]
            stored.pop()
        sizes.append(index.nbytes)
    assert max(sizes[1000:]) <= 1.1 * max(sizes[:1000])


@pytest.mark.parametrize(
    "build",
    [
        lambda: Polynomial(0),
        lambda: Polynomial(2.5),
        lambda: Polynomial(10**6),
        lambda: Polynomial(gamma=0),
        lambda: Polynomial(coef0=-1),
        lambda: RBF(-1),
        lambda: RBF(math.nan),
        lambda: Linear(normalize="no"),
        lambda: Linear(on=["a", "b"]),
    ],
)
def test_bad_parameters_are_refused(build):
    with pytest.raises(InputError, match="must be"):
        build()
