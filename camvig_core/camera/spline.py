"""SciPy's default `CubicSpline` for evenly spaced values, since its module is slow to import."""

import numpy as np
from scipy.linalg import solve_banded


def splined(values: np.ndarray, count: int) -> np.ndarray:
    """Resample two or more values along their first axis to `count`, by a not-a-knot spline."""
    knots = values.reshape(len(values), -1).astype(float)
    bends = np.zeros_like(knots)  # second derivatives
    if len(knots) > 2:
        bands = np.repeat([[1.0], [4.0], [1.0]], len(knots) - 2, 1) / 6
        # One cubic spans the first two intervals, and one the last two.
        bands[1, [0, -1]], bands[0, 1:2], bands[2, -2:-1] = 1, 0, 0
        inner = solve_banded((1, 1), bands, np.diff(knots, 2, 0))
        bends = np.pad(inner, ((1, 1), (0, 0)), "reflect", reflect_type="odd")
    places = np.linspace(0, len(knots) - 1, count)
    before = np.minimum(places.astype(int), len(knots) - 2)
    after_share = (places - before)[:, None]
    result = np.zeros((count, knots.shape[1]))
    for index, share in (before, 1 - after_share), (before + 1, after_share):
        result += share * knots[index] + (share**3 - share) / 6 * bends[index]
    return result.reshape(count, *values.shape[1:])
