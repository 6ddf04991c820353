"""Blurs that stop at barriers between pixels, each solved as a tridiagonal system."""

import math

import numpy as np
from scipy.linalg import solveh_banded

Links = tuple[np.ndarray, np.ndarray]
"""Boolean marks on the links between pixels: (h - 1, w) down, and (h, w - 1) across."""


def diffused(values: np.ndarray, barriers: Links, sigma: float, sloped: bool = True) -> np.ndarray:
    """Blur by `sigma` pixels but not across the barriers, by implicit diffusion along each axis.

    With `sloped`, slopes continue past the border, where the blur would otherwise flatten them.
    """
    for links in (~barriers[1], ~barriers[0].T) * 2:
        weights, sources = links * np.float32(sigma**2 / 4), values.copy()
        if sloped and (span := min(math.ceil(sigma), links.shape[1])):
            sources[:, 0] -= np.median(weights[:, :span] * np.diff(values[:, : span + 1]), 1)
            sources[:, -1] += np.median(weights[:, -span:] * np.diff(values[:, -span - 1 :]), 1)
        values = relaxed(sources, weights).T
    return np.ascontiguousarray(values)


def relaxed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth each row of an (h, w) map by least squares, with (h, w - 1) weights on its steps."""
    links = np.pad(weights, ((0, 0), (0, 1))).ravel()  # no row is linked to the next
    bands = np.stack([1 + links + np.roll(links, 1), -links])
    return solveh_banded(bands, values.ravel(), lower=True).reshape(values.shape)
