"""Kernels: what each one is, and how they combine."""

from online_tk.kernels.base import Kernel
from online_tk.kernels.cross_pair import CrossPair
from online_tk.kernels.forest import Forest
from online_tk.kernels.sentence_vectors import SentenceVectors
from online_tk.kernels.sequence import Sequence
from online_tk.kernels.similarity import FunctionSimilarity, Similarity, WordVectors
from online_tk.kernels.vector import RBF, Linear, Polynomial

__all__ = [
    "RBF",
    "CrossPair",
    "Forest",
    "FunctionSimilarity",
    "Kernel",
    "Linear",
    "Polynomial",
    "SentenceVectors",
    "Sequence",
    "Similarity",
    "WordVectors",
]
