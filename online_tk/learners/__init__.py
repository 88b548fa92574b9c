"""The update rules, one a file."""

from online_tk.learners.linear import FragmentClassifier
from online_tk.learners.cutting_plane import CuttingPlaneSVM
from online_tk.learners.multi_label import MultiLabelSVM
from online_tk.learners.one_class import OneClassSVM
from online_tk.learners.passive_aggressive import PassiveAggressive
from online_tk.learners.perceptron import KernelPerceptron
from online_tk.learners.ranker import Ranker
from online_tk.learners.svm import OnlineSVM
from online_tk.learners.svr import OnlineSVR

__all__ = [
    "FragmentClassifier",
    "CuttingPlaneSVM",
    "KernelPerceptron",
    "MultiLabelSVM",
    "OneClassSVM",
    "OnlineSVM",
    "OnlineSVR",
    "PassiveAggressive",
    "Ranker",
]
