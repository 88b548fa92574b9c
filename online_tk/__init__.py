"""Streaming online learning on trees, with exact tree kernels scored through one shared DAG."""

import importlib
from typing import TYPE_CHECKING, Any

from online_tk import kernels, trees
from online_tk.errors import InputError
from online_tk.io import read, write
from online_tk.io.feeds import Answer, Feed, Run
from online_tk.io.model_file import load, save
from online_tk.learners import (
    KernelPerceptron,
    MultiLabelSVM,
    OneClassSVM,
    OnlineSVM,
    OnlineSVR,
    PassiveAggressive,
    Ranker,
)
from online_tk.support import SupportSet
from online_tk.trees import Tree

if TYPE_CHECKING:
    from online_tk import datasets

__all__ = [
    "Answer",
    "Feed",
    "InputError",
    "KernelPerceptron",
    "MultiLabelSVM",
    "OneClassSVM",
    "OnlineSVM",
    "OnlineSVR",
    "PassiveAggressive",
    "Ranker",
    "Run",
    "SupportSet",
    "Tree",
    "datasets",
    "kernels",
    "load",
    "read",
    "save",
    "trees",
    "write",
]

# These import heavy libraries, so they are loaded on first use.
_LAZY = ("datasets",)


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return importlib.import_module(f"online_tk.{name}")
    raise AttributeError(f"module 'online_tk' has no attribute {name!r}")
