"""Pictures of a radiance field."""

import numpy as np
import torch

from camvig_core.camera.projection import rays_through
from camvig_core.image.raster import pixel_centres

from ..base import View
from .photos import PosedPhoto
from .radiance import RadianceField


def render_field(
    field: RadianceField, world_from_camera: np.ndarray, focal: np.ndarray, size: int
) -> View:
    pose = torch.tensor(world_from_camera)
    rays = rays_through(pixel_centres(size, size).flatten(0, 1), torch.tensor(focal))
    rgb, depth = field.look(pose[:3, 3].expand_as(rays), rays @ pose[:3, :3].T)
    return View(rgb.reshape(size, size, 3).numpy(), depth.reshape(size, size).numpy())


def psnr(field: RadianceField, photo: PosedPhoto) -> float:
    """Of the field's view through the photo's own lens, over the whole photo."""
    rays = torch.from_numpy(photo.in_world(photo.rays)).flatten(0, 1)
    rgb, _ = field.look(torch.tensor(photo.origin).expand_as(rays), rays)
    truth = torch.from_numpy(photo.rgba[..., :3]).flatten(0, 1) / 255
    return float(-10 * (rgb - truth).square().mean().log10())
