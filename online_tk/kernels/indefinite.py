"""Noticing that a kernel is so indefinite that an SVM learns badly.

A Gram matrix is K₊ − K₋, from its positive and its negative eigenvalues. Along K₋ the dual
objective has no maximum, so a solver drives the weights w there until their bounds stop it. Small
negative eigenvalues are common and harmless. What harms is K₋w, their part in the scores, once it
is no longer small beside the margin of 1.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from online_tk.kernels.base import Kernel, arguments_of, gram_of, subkernels_of
from online_tk.kernels.cross_pair import CrossPair
from online_tk.kernels.indexes.base import View
from online_tk.kernels.similarity import Superconcepts
from online_tk.utils.arrays import Floats

SAMPLE_SIZE = 512  # Half as many supports miss kernels that cost several points of accuracy.
MAX_DISTORTION = 0.25
FIRST_CHECK = 1024


def may_be_indefinite(kernel: Kernel) -> bool:
    """False if the kernel is an inner product by its construction."""
    if isinstance(kernel, CrossPair) or not type(kernel).__module__.startswith("online_tk."):
        return True
    similarity = arguments_of(kernel).get("similarity")
    if similarity is not None:
        return not isinstance(similarity, Superconcepts) or similarity.threshold > 0
    return any(map(may_be_indefinite, subkernels_of(kernel)))


def is_check_due(examples: int) -> bool:
    """Whether a stream checks after this many examples. The gaps double, so the cost fades."""
    return examples >= FIRST_CHECK and examples.bit_count() == 1


def distortion(kernel: Kernel, views: Sequence[View], weights: Floats) -> float:
    """The root mean square of K₋w, among the strongest supports of the strongest output.

    `weights` has a row for each output and a column for each view.
    """
    if not weights.size:
        return 0.0
    own = weights[np.abs(weights).sum(axis=1).argmax()]
    strongest = np.argsort(-np.abs(own), kind="stable")[:SAMPLE_SIZE]
    sample = [views[slot] for slot in strongest.tolist()]
    values, vectors = np.linalg.eigh(gram_of(kernel, sample, sample, 1))
    negative_part = np.minimum(values, 0.0) * (own[strongest] @ vectors)
    return float(np.sqrt(np.mean(negative_part**2)))


def warn_if_indefinite(kernel: Kernel, views: Sequence[View], weights: Floats) -> None:
    """Warn if negative eigenvalues distort the scores of a model whose margin is 1."""
    if may_be_indefinite(kernel) and distortion(kernel, views, weights) > MAX_DISTORTION:
        warnings.warn(
            "the kernel is so indefinite that learning suffers: use Superconcepts in place of "
            "WordNet, lower the similarity's threshold, add a valid kernel such as SST, or lower C",
            RuntimeWarning,
            stacklevel=2,
        )
