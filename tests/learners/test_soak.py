"""A short form of the soak benchmark, with no timing."""

import gc
import tracemalloc

import online_tk as tk
from benchmarks import soak


def test_nothing_grows_on_ever_new_words():
    model, stream = tk.OnlineSVM(tk.kernels.SST(), budget=200), soak.ever_new(shapes=1500)
    result = soak.soak(model, stream, 4800, 16)
    for name in ("DAG nodes", "model bytes", "file bytes"):
        values = [point[name] for point in result["points"]]
        assert sum(values[-4:]) < (1 + soak.MAX_GROWTH) * sum(values[4:8]), name
    assert result["error"] < soak.MAX_ERROR
    assert result["points"][-1]["accuracy"] > 0.8


def test_no_step_leaks():
    """Resident memory hides a slow leak in a short run; Python's own count of bytes does not."""
    model, stream, traced = tk.OnlineSVM(budget=20), soak.ever_new(shapes=200), []
    try:
        for length in (100, 1100, 800):
            for _, (x, y) in zip(range(length), stream, strict=False):
                model.predict_one(x)
                model.learn_one(x, y)
            model.C = model.C  # This drops the journal, whose size goes up and down.
            gc.collect()
            traced.append(tracemalloc.get_traced_memory()[0])
            tracemalloc.start()
    finally:
        tracemalloc.stop()
    assert traced[2] - traced[1] < 800 * 30  # Less than one small object a step.
