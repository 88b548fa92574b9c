"""River datasets: generators and public corpora."""

from online_tk.datasets.drift import Drift
from online_tk.datasets.functions import PythonFunctions
from online_tk.datasets.questions import Questions
from online_tk.datasets.trec import TREC

__all__ = ["TREC", "Drift", "PythonFunctions", "Questions"]
