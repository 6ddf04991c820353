"""The colour that a generated clip gives to what it reveals, carried back onto a layer."""

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Rays
from ..clip import SPAN
from ..raster import blur, centres, ramp, resize, sample, scaled, shape_of, spread


def tint_on(disparity: Tensor, unknown: Tensor, rays: Rays, tint: Tensor) -> Tensor:
    """(h, w, 3) for a layer's unknown cells: the mean over the key frames that see them.

    `rays` are those of the clip's frames in the layer's extent, and `tint` is (17, 16, 16, 3).
    """
    points = centres(shape_of(disparity)).flatten(1).T.numpy()
    keys = Rays(rays.homography[SPAN::SPAN], rays.eye[SPAN::SPAN])
    places = np.nan_to_num(keys.in_viewers(points, disparity.flatten().numpy()), nan=-1)
    total, weight = torch.zeros(*disparity.shape, 3), torch.zeros_like(disparity)
    for place, colours in zip(torch.from_numpy(places).float(), tint[SPAN::SPAN], strict=True):
        seen = place.T.reshape(2, *disparity.shape)
        shown = (seen - 0.5).abs().amax(0) < 0.5
        total += sample(colours, seen) * shown[..., None]
        weight += shown
    mean = spread(total / weight.clamp(min=1)[..., None], weight.clamp(max=1) * unknown)
    from_seam = ramp(blur(unknown.float(), 7.0), 0.5, 1) * unknown
    return blur(mean, 1.5) * from_seam[..., None]


def plausible(tint: Tensor, colours: Tensor, known: Tensor) -> Tensor:
    """Mostly that part of the tint along which the colours nearby vary too, so that it cannot
    stain a clear sky or colour a black-and-white photo."""
    weight = known.float()[..., None]
    products = (colours[..., None] * colours[..., None, :]).flatten(2)
    small = scaled(shape_of(known), 1 / 4)
    sums = blur(resize(torch.dstack([colours, products, weight]) * weight, small), 2.0)
    means = spread(sums[..., :-1] / sums[..., -1:].clamp(min=1e-6), sums[..., -1].clamp(0, 1))
    mean, square = means.split([3, 9], -1)
    covariance = square - (mean[..., None] * mean[..., None, :]).flatten(2)
    variance = covariance[..., ::4].sum(-1, keepdim=True).clamp(min=0)
    gain = resize(covariance / (variance + 0.01), shape_of(known)).unflatten(-1, (3, 3))
    return tint.lerp((gain * tint[..., None]).sum(2), 0.9)
