"""Scene motion as the renderer takes it: a smooth warp of each frame of a still scene."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Box, centred
from ..camera.projection import pixel_centres


@dataclass(frozen=True, eq=False)
class Motion:
    field: Tensor
    """(moments, h, w, 2) from each point of the uncropped picture to its place in a still scene,
    at even steps from the first frame to the last."""
    times: Tensor
    """(n,) of the frames, from 0 to 1."""
    window: tuple[float, float] = (1.0, 1.0)
    """The share of the picture's width and height that frames show."""
    offset: tuple[float, float] = (0.0, 0.0)
    """Of their middle from the picture's, in fractions of it."""

    @property
    def reach(self) -> Box:
        """How much of a still scene the frames may show, in fractions of themselves."""
        x, y = self.field.abs().amax((0, 1, 2)).tolist()
        return centred(1 + 2 * x / self.window[0], 1 + 2 * y / self.window[1])

    def warps(self, frames: slice) -> Tensor:
        """(n, 2, h, w) for those frames, in fractions of themselves."""
        last = len(self.field) - 1
        moments = self.times[frames] * last
        before = moments.long().clamp_(max=last - 1)
        share, window = (moments - before)[:, None, None, None], torch.tensor(self.window).float()
        fields = torch.lerp(self.field[before], self.field[before + 1], share) / window
        grid = (2 * pixel_centres(*self.field.shape[1:3]) - 1) * window
        grid += 2 * torch.tensor(self.offset).float()
        grids = grid.expand(len(fields), -1, -1, -1)
        return F.grid_sample(fields.permute(0, 3, 1, 2), grids, "bilinear", "border", False)
