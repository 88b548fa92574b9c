"""The SVM's problem for a whole corpus, whichever solver takes it.

For each class, with targets tᵢ = ±1, signed dual variables aᵢ and f = f₀ + Σ aᵢ φ(xᵢ):

    maximise  Σ aᵢ (tᵢ − f₀(xᵢ)) − ½ ‖f − f₀‖²,    with 0 ≤ tᵢ aᵢ ≤ costᵢ.

f₀ is a part of the function that stays fixed: what earlier supports have absorbed, usually nothing.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from online_tk.engines.calibration import Calibration
from online_tk.engines.machine.snapshot import Snapshot, svm_snapshot
from online_tk.engines.machine.state import NO_CLASS
from online_tk.engines.machine.supports import weighted_scores
from online_tk.kernels.base import Kernel
from online_tk.utils.arrays import Floats

# The probabilities are fitted to about this many scores of examples that were not trained on.
HELD_OUT = 1000


class Problem(NamedTuple):
    """Arrays with two axes have a row for each class and a column for each example."""

    targets: Floats
    costs: Floats
    offsets: Floats  # f₀ at each example.


class Setup(NamedTuple):
    kernel: Kernel
    bias: float
    calibration: Calibration  # A solver fits it, unless it is fitted already.
    rng: np.random.Generator
    tolerance: float  # Of the duality gap.
    threads: int


def problem_of(snapshot: Snapshot, setup: Setup) -> Problem:
    """The snapshot's weights are those of f₀."""
    state = snapshot.state
    views = snapshot.views
    offsets = weighted_scores(setup.kernel, setup.bias, views, state.weights, views, setup.threads)
    return Problem(np.ascontiguousarray(state.targets), state.costs, offsets)


def with_earlier(new: Snapshot, old: Snapshot) -> Snapshot:
    """Add earlier supports to a corpus. Their weights keep only what they have absorbed.

    One that is also in the corpus counts once, with the greater of its two costs.
    """
    if not old.examples:
        return new
    owners = old.state.owners
    free = owners != NO_CLASS  # One that has lost its class to drift keeps its weights as they are.
    duals = np.zeros((len(new.state.weights), len(owners)))
    kept = svm_snapshot(old.examples, owners, free * old.state.costs, duals)
    absorbed = old.state.weights - free * old.state.duals
    kept.state.weights[: len(absorbed)] = absorbed
    kept.state.arrivals[...] = old.state.arrivals

    keys = zip(new.views, new.state.owners.tolist(), strict=True)
    place_of = {key: place for place, key in enumerate(keys)}
    places = np.array([place_of.get(k, -1) for k in zip(old.views, owners.tolist(), strict=True)])
    again = places >= 0
    np.maximum.at(new.state.costs, places[again], kept.state.costs[again])
    np.add.at(new.state.weights.T, places[again], kept.state.weights.T[again])
    return new.join(kept.take(np.flatnonzero(~again)))
