"""Streaming online learning on trees, with exact tree kernels scored through one shared DAG."""

import importlib
from typing import TYPE_CHECKING, Any

from online_tk import fragments, kernels, trees
from online_tk.engines.machine.support_set import SupportSet
from online_tk.io import read, write
from online_tk.learners import (
    Blend,
    Classifier,
    CuttingPlaneSVM,
    FragmentClassifier,
    KernelPerceptron,
    MultiLabelClassifier,
    MultiLabelSVM,
    MultiLabelTableSVM,
    NoveltyDetector,
    OneClassSVM,
    OnlineSVM,
    OnlineSVR,
    PassiveAggressive,
    Ranker,
    TableSVM,
)
from online_tk.learners.merging import merge
from online_tk.streaming import Answer, Doubt, Feed, Observer, Run, Verdict
from online_tk.streaming.checkpoint import load, save
from online_tk.trees import Tree
from online_tk.utils.errors import InputError

if TYPE_CHECKING:
    from online_tk import dask, datasets
    from online_tk import sklearn as sklearn

__all__ = [
    "Answer",
    "Blend",
    "Classifier",
    "CuttingPlaneSVM",
    "Doubt",
    "Feed",
    "FragmentClassifier",
    "InputError",
    "KernelPerceptron",
    "MultiLabelClassifier",
    "MultiLabelSVM",
    "MultiLabelTableSVM",
    "NoveltyDetector",
    "Observer",
    "OneClassSVM",
    "OnlineSVM",
    "OnlineSVR",
    "PassiveAggressive",
    "Ranker",
    "Run",
    "SupportSet",
    "TableSVM",
    "Tree",
    "Verdict",
    "dask",
    "datasets",
    "fragments",
    "kernels",
    "load",
    "merge",
    "read",
    "save",
    "trees",
    "write",
]

# These import heavy libraries, so they are loaded on first use.
_LAZY = ("dask", "datasets", "sklearn")


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return importlib.import_module(f"online_tk.{name}")
    raise AttributeError(f"module 'online_tk' has no attribute {name!r}")
