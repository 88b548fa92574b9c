import pytest

from online_tk import InputError, Tree
from online_tk.features.fields import tree_field

TREE = Tree.parse("(N cat)")


def test_a_sentence_that_starts_with_a_bracket_is_not_a_second_tree():
    assert tree_field({"text": "(AP) Shares fell", "grct": TREE}, None) == TREE
    assert tree_field({"text": "(AP) Shares fell", "tree": None}, None) is None
    assert tree_field({"text": "(N cat)"}, None) == TREE


def test_several_trees_are_named():
    with pytest.raises(InputError, match=r"several fields hold trees \('grct', 'lct'\)"):
        tree_field({"text": "(AP) Up", "grct": TREE, "lct": "(N dog)"}, None)
