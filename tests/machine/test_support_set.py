import copy
import math
import pickle

import numpy as np
import pytest

import online_tk as tk

CAT = "(S (NP (D a) (N cat)) (V sleeps))"
DOG = CAT.replace("cat", "dog")


@pytest.fixture
def support():
    return tk.SupportSet(tk.kernels.SST(lam=1, normalize=False), n_outputs=2)


def test_equal_examples_get_their_own_keys_and_share_their_nodes(support):
    first, second = support.add(CAT, [1, 0]), support.add({"tree": CAT}, [0, 2])
    assert first != second
    assert (len(support), support.n_nodes) == (2, 8)
    support.remove(first)
    assert (list(support), support.n_nodes) == ([second], 8)
    assert support.score(DOG).tolist() == [0, 20]


def test_update_adds_even_between_two_scores_of_one_example(support):
    key = support.add(CAT, [0.5, 1])
    assert support.score(DOG).tolist() == [5, 10]
    support.update(key, [-0.25, 1])
    assert support.weights(key).tolist() == [0.25, 2]
    assert support.score(DOG).tolist() == [2.5, 20]


def test_an_absent_tree_contributes_nothing(support):
    absent = support.add({"tree": None}, [1, 1])
    support.add(CAT, [1, 0])
    assert support.row(CAT).tolist() == [0, 17]
    assert support.score({"tree": None}).tolist() == [0, 0]
    support.remove(absent)
    assert support.score(CAT).tolist() == [17, 0]


@pytest.mark.parametrize("weights", [[1], [1, 2, 3], [1, math.nan], [math.inf, 0], 1, "ab", None])
def test_bad_weights_change_nothing(support, weights):
    key = support.add(CAT, [1, 0])
    for change in (lambda: support.add(DOG, weights), lambda: support.update(key, weights)):
        with pytest.raises(tk.InputError, match="2 weight"):
            change()
    assert (len(support), support.score(CAT).tolist()) == (1, [17, 0])


def test_a_key_that_is_gone_is_refused(support):
    support.remove(key := support.add(CAT, [1, 0]))
    support.add(DOG, [1, 0])
    for bad in (key, 99, "0", None, [0]):
        with pytest.raises(tk.InputError, match="no support has the key"):
            support.remove(bad)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_keeps_the_keys_and_goes_its_own_way(support, duplicate):
    keys = [support.add(x, [1, 2]) for x in (CAT, DOG, CAT)]
    support.remove(keys[0])
    other = duplicate(support)
    np.testing.assert_array_equal(other.score(DOG), support.score(DOG))
    other.remove(keys[1])
    assert other.add(DOG, [0, 0]) not in keys
    assert len(support) == 2


def test_a_learners_supports_are_read_only():
    model = tk.OnlineSVM()
    model.learn_one(CAT, "cat")
    assert not any(hasattr(model.support, name) for name in ("add", "update", "remove"))
    (key,) = model.support
    model.support.weights(key)[:] = 0
    assert model.support.score(CAT) == pytest.approx([model.decision_one(CAT)["cat"]]) != [0]
