"""Streaming online learning on trees, with exact tree kernels scored through one shared DAG."""

from online_tk import kernels
from online_tk.errors import InputError
from online_tk.trees import Tree

__all__ = [
    "InputError",
    "Tree",
    "kernels",
]
