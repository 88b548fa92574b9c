"""What each kernel is called in an expression.

A line here is all that a new kernel needs: its parameters are read from its constructor. Of two
names for one kernel, the first is the one that is printed.
"""

from online_tk.kernels.base import Kernel
from online_tk.kernels.cross_pair import CrossPair
from online_tk.kernels.forest import Forest
from online_tk.kernels.lexical import Lexical
from online_tk.kernels.sequence import Sequence
from online_tk.kernels.smoothed import SPTK, SSTK
from online_tk.kernels.tree import PTK, SST, ST
from online_tk.kernels.vector import RBF, Linear, Polynomial

KERNELS: dict[str, type[Kernel]] = {
    "st": ST,
    "sst": SST,
    "ptk": PTK,
    "sstk": SSTK,
    "sptk": SPTK,
    "sequence": Sequence,
    "lexical": Lexical,
    "linear": Linear,
    "poly": Polynomial,
    "polynomial": Polynomial,
    "rbf": RBF,
    "forest": Forest,
    "cross_pair": CrossPair,
    "crosspair": CrossPair,
}
