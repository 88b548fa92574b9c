"""Every learner with every kernel and budget policy: learned, saved, merged and explained.

The suite covers each pair of those three factors, with one kernel for each kind of index.
ONLINE_TK_ALL_COMBINATIONS=1 runs every triple.
"""

import itertools
import os

import numpy as np
import pytest

import online_tk as tk
from online_tk.engines.machine.supports import POLICIES
from online_tk.kernels import PTK, SST, ST
from tests.kernel_list import CASES, examples
from tests.learners.streams import supports_of
from tests.stress.learners import LEARNERS, scores, teach

XS = examples(18, seed=3)
KERNELS = {case.name: case.kernel for case in CASES}
UNLIKE = ["sst", "ptk-raw", "sptk", "lexical", "sequence", "linear", "rbf-dense", "forest-all"]
UNLIKE += ["cross-pair", "sum", "normalized"]
BUDGETS = {
    **{policy: {"budget": 5, "eviction": policy, "seed": 0} for policy in POLICIES},
    "unlimited": {"budget": None},
    "nodes": {"budget": 40, "budget_unit": "nodes"},
    "bytes-fading": {"budget": 20_000, "budget_unit": "bytes", "half_life": 8},
}


def combinations():
    if os.environ.get("ONLINE_TK_ALL_COMBINATIONS"):
        return list(itertools.product(LEARNERS, KERNELS, BUDGETS))
    learners, budgets = list(LEARNERS), list(BUDGETS)
    return [
        (learners[i % len(learners)], kernel, budgets[(i + turn) % len(budgets)])
        for turn, kernel in enumerate(UNLIKE)
        for i in range(max(len(learners), len(budgets)))
    ]


def test_every_pair_of_factors_is_covered():
    sizes = len(LEARNERS), len({row[1] for row in combinations()}), len(BUDGETS)
    for a, b in itertools.combinations(range(3), 2):
        assert len({(row[a], row[b]) for row in combinations()}) == sizes[a] * sizes[b]


def near(values):
    """Updates are in single precision, and so is the first answer of a ranker."""
    return pytest.approx(values, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize(("learner", "kernel", "budget"), combinations())
def test_a_combination(learner, kernel, budget, tmp_path):
    model = teach(LEARNERS[learner](KERNELS[kernel], **BUDGETS[budget]), XS[:12])
    assert len(model.support) and supports_of(model).budget.usage(supports_of(model)) <= (
        model.budget or np.inf
    )
    x = XS[-1]

    tk.save(model, tmp_path / "model")
    loaded = tk.load(tmp_path / "model")
    assert scores(loaded, x) == near(scores(model, x))
    earlier = tk.load(tmp_path / "model")
    assert scores(teach(loaded, XS[12:16]), x) == near(scores(teach(model, XS[12:16]), x))

    check_explanations(loaded, x)
    mean = np.mean([scores(earlier, x), scores(model, x)], axis=0)
    assert scores(tk.merge([earlier, model]), x) == near(mean)
    merged = teach(tk.merge([earlier, model], budget=model.budget), XS[:3])
    tk.save(merged, tmp_path / "model")
    assert scores(tk.load(tmp_path / "model"), x) == near(scores(merged, x))

    if hasattr(model, "fit"):
        model.fit(XS[:9], list("abc" * 3), threads=1)
        tk.save(model, tmp_path / "model")
        assert scores(tk.load(tmp_path / "model"), x) == near(scores(model, x))


def check_explanations(model, x):
    explanation = model.explain_one(x)
    assert list(explanation.scores.values()) == near(scores(model, x))
    assert str(explanation)
    label = getattr(model, "classes", [None])[0]
    if any(type(term) in (ST, SST, PTK) for _, term in model.kernel.summands()):
        assert all(np.isfinite(weight) for _, weight in model.top_fragments(label, 3))
    else:
        with pytest.raises(tk.InputError, match="ST, SST"):
            model.top_fragments(label, 3)
