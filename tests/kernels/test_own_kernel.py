"""A kernel that a user wrote."""

import numpy as np
import pytest

import online_tk as tk
from online_tk.features.fields import tree_field
from online_tk.kernels.indexes.base import Probe, RowIndex


class SizeIndex(RowIndex):
    def __init__(self):
        super().__init__()
        self.sizes = []

    def probe(self, size):
        return Probe(float(size), size)  # K(x, x), and whatever `row` and `append` need.

    def row(self, probe):
        return np.minimum(self.sizes, probe.data, dtype=float)

    def append(self, probe):
        super().append(probe)
        self.sizes.append(probe.data)

    def remove(self, slot):
        super().remove(slot)
        self.sizes[slot] = self.sizes[-1]  # The last support moves into the slot.
        self.sizes.pop()


class Size(tk.kernels.Kernel):
    """The size of the smaller tree."""

    def __init__(self, *, normalize=True, on=None):
        self.normalize, self.on = normalize, on

    def view(self, x):
        return len(tree_field(x, self.on) or ())

    def raw_index(self):
        return SizeIndex()


class StrictSize(Size):
    def is_view(self, view):
        return type(view) is int and view < 5


def trained(kernel):
    model = tk.OnlineSVM(kernel + 1)
    model.learn_one("(S (WH who) (V wrote))", "person")
    model.learn_one("(S where)", "place")
    return model


def test_it_loads_as_well_as_saves(tmp_path):
    model = trained(Size())
    tk.save(model, tmp_path / "model.otk")
    loaded = tk.load(tmp_path / "model.otk", kernels=Size())
    assert loaded.predict_proba_one("(S (A a))") == model.predict_proba_one("(S (A a))")


def test_it_can_refuse_the_views_in_a_file(tmp_path):
    tk.save(trained(Size()), tmp_path / "model.otk")
    with pytest.raises(tk.InputError, match="impossible support"):
        tk.load(tmp_path / "model.otk", kernels=StrictSize())
