"""Renders pictures of a radiance field."""

import numpy as np
import torch

from camvig_core.camera.projection import rays_through
from camvig_core.image.raster import pixel_centres

from ..base import View
from .photos import PosedPhoto
from .radiance import RadianceField


def render_field(
    field: RadianceField, cameras: np.ndarray, focal: np.ndarray, size: int
) -> list[View]:
    """Render (N, 4, 4) camera-to-world poses with (N, 2) focal lengths, as one batch of rays."""
    poses, lenses = (field.box_from_world.new_tensor(each) for each in (cameras, focal))
    pixels = pixel_centres(size, size, poses.device).flatten(0, 1)
    rays = rays_through(pixels, lenses[:, None]) @ poses[:, :3, :3].mT
    origins = poses[:, None, :3, 3].expand_as(rays)
    rgb, depth = field.look(origins.flatten(0, 1), rays.flatten(0, 1))
    return [*map(View, rgb.view(-1, size, size, 3).numpy(), depth.view(-1, size, size).numpy())]


def psnr(field: RadianceField, photo: PosedPhoto) -> float:
    """Compare a photo's unmasked pixels with the field's view through the photo's own lens."""
    rays = torch.from_numpy(photo.in_world(photo.rays)[photo.valid])
    rgb, _ = field.look(torch.tensor(photo.origin).expand_as(rays), rays)
    truth = torch.from_numpy(photo.rgba[photo.valid, :3]) / 255
    return float(-10 * (rgb - truth).square().mean().log10())
