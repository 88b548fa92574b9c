import importlib
import pkgutil

import numpy as np
import pytest

import benchmarks
from benchmarks import accuracy


@pytest.mark.parametrize(
    "name", [found.name for found in pkgutil.iter_modules(benchmarks.__path__)]
)
def test_each_benchmark_imports_and_says_what_it_measures(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_calibration_errors_cancel_within_a_bin_but_not_between_bins():
    confidence, right = np.array([0.52, 0.58, 0.95, 1.0]), np.array([True, False, True, True])
    assert accuracy.calibration_error(confidence, right) == pytest.approx((0.1 + 0.05) / 4)


def test_precision_recall_and_f1():
    found = accuracy.precision_recall_f1([True, True, False, False], [True, False, True, True])
    assert found == pytest.approx((50, 100 / 3, 40))
    assert accuracy.precision_recall_f1([False], [False]) == (0, 0, 0)
