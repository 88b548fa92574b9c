"""Training, prediction and Gram matrices on a Dask cluster.

Each function takes the caller's `distributed.Client` and a list of partitions. A partition is a
path, a function of no arguments that gives `(x, y)` pairs, or a list of such pairs. The first two
are read on the workers. Every task is a pure function of its inputs, so when a worker dies, Dask
computes again what it held and the result is the same.
"""

from online_tk.dask.rounds import fit, train
from online_tk.dask.tasks import gram, predict

__all__ = ["fit", "gram", "predict", "train"]
