"""The update rules, one a file."""

from online_tk.learners.passive_aggressive import PassiveAggressive
from online_tk.learners.perceptron import KernelPerceptron
from online_tk.learners.svm import OnlineSVM

__all__ = ["KernelPerceptron", "OnlineSVM", "PassiveAggressive"]
