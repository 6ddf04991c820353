import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from camvig_core.camera.spline import splined


@pytest.mark.parametrize("knots", [2, 3, 4, 5, 6, 400])
def test_it_is_scipys_spline(knots):
    values = np.random.default_rng(0).normal(size=(knots, 2, 3))
    expected = CubicSpline(np.linspace(0, 1, knots), values)(np.linspace(0, 1, 17))
    assert splined(values, 17) == pytest.approx(expected, abs=1e-10)
