"""What turns a classifier with supports into one with fragments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from online_tk.fragments import parts
from online_tk.fragments.space import check_linear
from online_tk.kernels.algebra import Sum
from online_tk.learners.linear import FragmentClassifier

if TYPE_CHECKING:
    from online_tk.learners.calibration import Calibration
    from online_tk.learners.classes import Classes
    from online_tk.machine.working_set import WorkingSet

_SAMPLE = 500  # At most this many supports show how far the scores shrink.


class Linearizing:
    """`linearize`, for a `KernelClassifier`."""

    class_weight: Any
    prepare: Any
    _calibration: Calibration
    _classes: Classes
    _seen: int
    _supports: WorkingSet

    def linearize(self, n_fragments: int = 20_000) -> FragmentClassifier:
        """A new model that keeps only the heaviest fragments of this one, and needs no supports.

        They keep their exact weights, so with all the fragments it gives the same scores. It also
        takes over the labels, the calibration, the bias and `prepare`. The kernel must be ST, SST,
        PTK or a sum of them.
        """
        supports, n = self._supports, parts.check_size("n_fragments", n_fragments, at_least=1)
        kernel = supports.kernel
        check_linear(kernel)
        with supports.lock:
            terms, views = parts.parts_of(supports), list(supports.views)
            weights = supports["weights"].T / supports.unit
            sample = slice(None, None, 1 + len(views) // _SAMPLE)
            own = supports["diagonal"][sample, np.newaxis] * weights[sample]
            unseen = supports.decide_many(views[sample], 1) - own
            learned = {
                "classes": self._classes.state(),
                "calibration": self._calibration.state(),
                "seen": self._seen,
            }
        fragments = parts.heaviest_fragments(terms, weights, n)
        linear = FragmentClassifier(
            fragments if isinstance(kernel, Sum) else fragments[0],
            kernel=kernel,
            bias=supports.bias,
            class_weight=self.class_weight,
            prepare=self.prepare,
        )
        linear._inherit(views, weights, learned)
        if unseen.size:
            linear._match_spread(views[sample], weights[sample], unseen)
        return linear
