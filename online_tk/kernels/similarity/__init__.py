"""How alike two words are: the σ of the smoothed kernels."""

from online_tk.kernels.similarity.base import Lexicon as Lexicon
from online_tk.kernels.similarity.base import Similarity as Similarity
from online_tk.kernels.similarity.function import FunctionSimilarity as FunctionSimilarity
from online_tk.kernels.similarity.function import as_similarity as as_similarity
from online_tk.kernels.similarity.vectors import LSA as LSA
from online_tk.kernels.similarity.vectors import WordVectors as WordVectors
from online_tk.kernels.similarity.wordnet import Superconcepts as Superconcepts
from online_tk.kernels.similarity.wordnet import WordNet as WordNet
from online_tk.kernels.similarity.words import part_of_speech as part_of_speech
