"""Fragments as named features, for any linear learner."""

from __future__ import annotations

import functools
from typing import Any

from river import base

from online_tk.fragments.space import FragmentSpace
from online_tk.kernels.base import Kernel, Sum, check_kernel
from online_tk.kernels.tree import SST


class FragmentFeatures(base.Transformer):
    """Turn a tree into a dict from the listed fragments that occur in it to their values.

    A value is the fragment's coordinate in the kernel's space, divided by the tree's norm if the
    kernel is normalised. The keys are the fragments as bracketed text. A linearised model's
    `features` is one of these, with the fragments that matter most to that model.

    Parameters
    ----------
    fragments
        Trees, or bracketed text. For a sum of kernels, one such list for each term; each key then
        starts with its term's position, as in `1:(N cat)`.
    kernel
        ST, SST, PTK or a sum of them. By default `SST()`.

    Examples
    --------
    >>> from online_tk.kernels import SST
    >>> kernel = SST(lam=0.25, normalize=False)
    >>> features = FragmentFeatures(["(N cat)", "(NP (D a) N)", "(N cow)"], kernel=kernel)
    >>> features.transform_one("(VP (NP (D a) (N cat)) (NP (D a) (N dog)))")
    {'(NP (D a) N)': 0.5, '(N cat)': 0.5}
    """

    def __init__(self, fragments: Any = None, *, kernel: Kernel | None = None) -> None:
        self.space = FragmentSpace(SST() if kernel is None else check_kernel(kernel), fragments)
        lists = self.space.fragments
        self.fragments = lists if isinstance(kernel, Sum) else lists[0]
        self.kernel = kernel

    @functools.cached_property
    def _names(self) -> list[str]:
        return self.space.names()

    def transform_one(self, x: Any) -> dict[Any, float]:
        columns, values = self.space.coordinates(self.space.kernel.view(x))
        names = map(self._names.__getitem__, columns.tolist())
        return dict(zip(names, values.tolist(), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        return {"fragments": self.fragments, "kernel": self.kernel}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def __repr__(self) -> str:
        return f"<FragmentFeatures: {self.space.describe()}>"
