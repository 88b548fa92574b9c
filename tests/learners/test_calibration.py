import math

import numpy as np
import pytest

from online_tk.learners.calibration import Calibration


def fitted(scale=1.0, noise=0.0, w=1.0):
    """Fitted to three scores whose best is right, but for a share of random labels."""
    rng, calibration = np.random.default_rng(0), Calibration()
    for scores in rng.normal(size=(2000, 3)):
        truth = rng.integers(3) if rng.random() < noise else scores.argmax()
        calibration.learn((scale * scores).tolist(), int(truth), w)
    return calibration


def test_confidence_levels_off_under_label_noise():
    assert fitted().probabilities([2, 0, 0])[0] > 0.99
    assert 0.7 < fitted(noise=0.3).probabilities([2, 0, 0])[0] < 0.92  # The truth is 0.8.


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_scale_of_the_scores_does_not_matter(scale):
    found = fitted(scale, noise=0.2).probabilities([scale, 0, -scale])
    assert found == pytest.approx(fitted(noise=0.2).probabilities([1, 0, -1]), rel=1e-4)


@pytest.mark.parametrize("w", [1e-9, 1.0, 1e12])
def test_the_order_of_the_scores_is_kept(w):
    low, high, middle = fitted(noise=0.5, w=w).probabilities([-0.1, 0.1, 0.0])
    assert low < middle < high and low + middle + high == pytest.approx(1)


def test_the_slopes_are_the_derivatives_of_the_log_odds():
    calibration, scores = fitted(noise=0.2), [0.3, 1.0, -2.0]
    for which, name in enumerate(["log_sharpness", "log_bend"]):
        moved = Calibration()
        moved.restore(calibration.state() | {name: getattr(calibration, name) + 1e-6})
        before, after = (np.log(c.probabilities(scores)) for c in (calibration, moved))
        expected = ((after - after[1]) - (before - before[1])) / 1e-6
        found = [slopes[which] for slopes in calibration._slopes(scores)]
        assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("damage", [{"spread": 0}, {"count": math.nan}, {"log_bend": -1e4}])
def test_a_damaged_state_is_refused(damage):
    with pytest.raises(ValueError, match="not valid"):
        Calibration().restore(Calibration().state() | damage)
