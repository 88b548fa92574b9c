import math

import numpy as np
import pytest

from online_tk.engines.calibration import Calibration


def fitted(scale=1.0, noise=0.0, w=1.0):
    """Fitted to three scores whose best is right, but for a share of random labels."""
    rng, calibration = np.random.default_rng(0), Calibration()
    for scores in rng.normal(size=(2000, 3)):
        truth = rng.integers(3) if rng.random() < noise else scores.argmax()
        calibration.learn(scale * scores, int(truth), w)
    return calibration


def test_confidence_levels_off_under_label_noise():
    assert fitted().probabilities(np.array([2, 0, 0], float))[0] > 0.99
    assert (
        0.7 < fitted(noise=0.3).probabilities(np.array([2, 0, 0], float))[0] < 0.92
    )  # The truth is 0.8.


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_scores_does_not_matter(scale):
    found = fitted(scale, noise=0.2).probabilities(np.array([scale, 0, -scale], float))
    assert found == pytest.approx(
        fitted(noise=0.2).probabilities(np.array([1, 0, -1], float)), rel=1e-4
    )


@pytest.mark.parametrize("w", [1e-9, 1.0, 1e12])
def test_the_order_of_the_scores_is_kept(w):
    low, high, middle = fitted(noise=0.5, w=w).probabilities(np.array([-0.1, 0.1, 0.0], float))
    assert low < middle < high and low + middle + high == pytest.approx(1)


def test_a_step_is_fisher_scoring_on_the_log_loss():
    calibration = fitted(noise=0.2)
    scores = np.array([0.3, 1.0, -2.0])
    names = ["log_sharpness", "log_bend"]
    before = calibration.state()
    calibration.learn(scores, 0, 1.0)
    after = calibration.state()
    at = before | {"spread": after["spread"]}
    p = Calibration(at).probabilities(scores)
    moved = [Calibration(at | {name: at[name] + 1e-7}).probabilities(scores) for name in names]
    slopes = np.log(np.array(moved) / p) / 1e-7
    old = [before[f"{name}_curvature"] for name in ("sharpness", "cross", "cross", "bend")]
    fisher = 0.997 * np.reshape(old, (2, 2)) + (slopes * p) @ slopes.T + np.diag([3.0, 1.0])
    step = [after[name] - before[name] for name in names]
    assert step == pytest.approx(np.linalg.solve(fisher, slopes[:, 0]), rel=1e-4)


@pytest.mark.parametrize("damage", [{"spread": 0}, {"count": math.nan}, {"log_bend": -1e4}])
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(ValueError, match="impossible calibration"):
        Calibration.restored(Calibration().state() | damage)
