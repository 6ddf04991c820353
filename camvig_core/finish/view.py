"""One frame's outlook on the scene, and how far it reaches past a picture's border."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..errors import CamViGError
from ..raster import dilate, erode, resize, sample, shape_of, shrunk
from .rays import Camera, Rays

MAX_CROP = 4.0

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in fractions of a picture."""


@dataclass(frozen=True)
class View:
    camera: Camera
    window: tuple[float, float] = (1.0, 1.0)
    """The share of the camera's width and height that the frame shows, about their centre."""
    warp: Tensor | None = None
    """(h, w, 2) scene motion: see `SceneMotion.back`."""

    def rays(self, points: Tensor, source: Camera) -> Rays:
        """Through (2, ...) points of the frame."""
        points = torch.stack([(points[i] - 0.5) * self.window[i] + 0.5 for i in range(2)])
        if self.warp is not None:
            points = points + sample(self.warp, points).movedim(-1, 0)
        return Rays.cast(self.camera, points, source)

    def zoomed(self, zoom: float) -> "View":
        return replace(self, window=(self.window[0] / zoom, self.window[1] / zoom))


class Border:
    """Finds which part of a picture's plane a view needs, erring on the side of more."""

    def __init__(self, camera: Camera, nearness: Tensor) -> None:
        self.camera = camera
        small = resize(dilate(nearness, 3), shrunk(shape_of(nearness), 96))
        # A gap at the frame's edge shows the background, which can lie farther out than its cover.
        self.surfaces = dilate(small, 1), erode(small, 10)
        along = torch.linspace(0, 1, 48, device=nearness.device)
        sides = [torch.stack([along, torch.full_like(along, end)]) for end in (0, 1)]
        self.points = torch.cat([*sides, *(side.flip(0) for side in sides)], 1)

    def reach(self, view: View) -> Box:
        rays = view.rays(self.points, self.camera)
        found = torch.cat([rays.at(rays.hit(surface, 2)) for surface in self.surfaces], 1)
        left, top, right, bottom = torch.cat(torch.aminmax(found, dim=1)).tolist()
        return left, top, right, bottom

    def zoom_to_fit(self, view: View, zoom: float) -> float:
        """The least zoom, from `zoom` up, at which the view stays within the picture."""
        while zoom <= MAX_CROP:
            left, top, right, bottom = self.reach(view.zoomed(zoom))
            excess = max(-left, -top, right - 1, bottom - 1)
            if excess < 1e-5:
                return zoom
            zoom *= 1.002 + min(excess, 0.1)
        raise CamViGError(
            f"Cropping would have to zoom in over {MAX_CROP:g} times to keep this move inside the "
            "photo; make the move smaller or turn cropping off."
        )
