"""Kernels: what each one is, and how they combine."""

from online_tk.features.encoder import SentenceEncoder
from online_tk.features.sentence_vectors import SentenceVectors
from online_tk.kernels.base import Kernel
from online_tk.kernels.cross_pair import CrossPair
from online_tk.kernels.forest import Forest
from online_tk.kernels.lexical import Lexical
from online_tk.kernels.sequence import Sequence
from online_tk.kernels.similarity.base import Similarity
from online_tk.kernels.similarity.function import FunctionSimilarity
from online_tk.kernels.similarity.vectors import LSA, WordVectors
from online_tk.kernels.similarity.wordnet import Superconcepts, WordNet
from online_tk.kernels.smoothed import SPTK, SSTK
from online_tk.kernels.tree import PTK, SST, ST
from online_tk.kernels.vector import RBF, Linear, Polynomial

__all__ = [
    "LSA",
    "PTK",
    "RBF",
    "SPTK",
    "SST",
    "SSTK",
    "ST",
    "CrossPair",
    "Forest",
    "FunctionSimilarity",
    "Kernel",
    "Lexical",
    "Linear",
    "Polynomial",
    "SentenceEncoder",
    "SentenceVectors",
    "Sequence",
    "Similarity",
    "Superconcepts",
    "WordNet",
    "WordVectors",
]
