import numpy as np
import pytest

from online_tk import InputError
from online_tk.kernels import SST, Forest, Linear

CAT, DOG = "(NP (D a) (N cat))", "(NP (D a) (N dog))"


@pytest.mark.parametrize("lone", [CAT, [CAT], {"tree": CAT}, {"trees": [CAT, None], "tree": DOG}])
def test_a_lone_item_is_a_list_of_one(lone):
    assert Forest(SST())(lone, [DOG, CAT]) == pytest.approx(SST()(CAT, DOG))
    assert Forest(SST(), pairs="all")(lone, [DOG, CAT]) == pytest.approx(SST()(CAT, DOG) + 1)


def test_dense_vectors_as_items():
    assert Forest(Linear(), pairs="all")(np.array([[1, 2], [3, 4]]), [1, 1]) == 10
    ragged = [[1, 2], [1, 2, 3]]
    assert Forest(Linear())(ragged, ragged) == 19
    with pytest.raises(InputError, match="3 entries, but the others have 2"):
        Forest(Linear(), pairs="all").new_index().probe(Forest(Linear()).view(ragged))


def test_items_share_one_dag():
    kernel = Forest(SST(), pairs="all")
    sizes = []
    for trees in ([CAT], [CAT, CAT, CAT]):
        index = kernel.new_index()
        index.append(index.probe(kernel.view(trees)))
        sizes.append(index.n_nodes)
    assert sizes[0] == sizes[1] > 0


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ({"trees": [CAT, "(NP"]}, "field 'trees': item 1: "),
        ({"a": [CAT], "b": [DOG]}, "several fields hold lists"),
        ([CAT] * 1001, "at most 1,000 items"),
    ],
)
def test_bad_examples_are_refused(x, message):
    with pytest.raises(InputError, match=message):
        Forest(SST())(x, [CAT])


def test_bad_parameters_are_refused():
    with pytest.raises(InputError, match="must be a kernel"):
        Forest("sst")
    with pytest.raises(InputError, match="one of position, all"):
        Forest(SST(), pairs="some")
