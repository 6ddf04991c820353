"""Blurs that stop at barriers between pixels, each solved as a tridiagonal system."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import get_lapack_funcs

Links = tuple[np.ndarray, np.ndarray]
"""Boolean marks on the links between pixels: (h - 1, w) down, and (h, w - 1) across."""


def diffused(values: np.ndarray, barriers: Links, sigma: float, sloped: bool = True) -> np.ndarray:
    """Blur by `sigma` pixels but not across the barriers, by implicit diffusion along each axis.

    With `sloped`, slopes continue past the border, where the blur would otherwise flatten them.
    """
    axes = [links * np.float32(sigma**2 / 4) for links in (~barriers[1], ~barriers[0].T)]
    for weights, solve in [(each, _solver(each, values.dtype)) for each in axes] * 2:
        sources = values.copy()
        if sloped and (span := min(math.ceil(sigma), weights.shape[1])):
            sources[:, 0] -= np.median(weights[:, :span] * np.diff(values[:, : span + 1]), 1)
            sources[:, -1] += np.median(weights[:, -span:] * np.diff(values[:, -span - 1 :]), 1)
        values = solve(sources).T
    return np.ascontiguousarray(values)


def relaxed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth each row of an (h, w) map by least squares, with (h, w - 1) weights on its steps."""
    return _solver(weights, values.dtype)(values)


def _solver(weights: np.ndarray, dtype: np.dtype) -> Callable[[np.ndarray], np.ndarray]:
    """Factorise the system of `relaxed`, which takes as long as solving it."""
    # No row is linked to the next.
    links = np.pad(weights.astype(np.result_type(weights, dtype)), ((0, 0), (0, 1))).ravel()
    factorise, solve = get_lapack_funcs(("pttrf", "pttrs"), [links])
    *factors, _ = factorise(1 + links + np.roll(links, 1), -links[: max(1, len(links) - 1)])
    return lambda values: solve(*factors, values.ravel())[0].reshape(values.shape)
