"""Painting one hole of a picture: the inpainter's answer, enlarged and given the photo's grain."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import torch
from torch import Tensor

from ..camera.pinhole import Box
from ..clip import SKETCH_REACH, Sketch
from ..image.raster import (
    blend,
    centres_in,
    nearest,
    pool,
    quantise,
    ramp,
    sample,
    shape_of,
    shape_within,
    weighted_blur,
)
from .grain import with_grain

Inpaint = Callable[[Tensor, Tensor], Tensor]
"""Paints an (H, W, 3) picture in 0..1 where an (H, W) mask is above 0."""

PAINTED_SIDE = 640
"""The inpainter sees at most the area of this square. It was trained on holes of about that
scale, and its cost grows with the square of the area."""
CONTEXT = 48
"""How many pixels of its surroundings the inpainter sees on each side of a hole."""
CLIP_BLUR = 0.012
"""A clip sets the colours that are broader than this share of the picture's side."""


@dataclass(frozen=True)
class Painter:
    """Paints the holes of one key view."""

    inpaint: Inpaint
    box: Box
    """The key view's extent, in fractions of its picture."""
    sketch: Sketch | None = None
    """What a clip reveals, if the fills are to follow it."""

    def filled(self, picture: Tensor, hole: Tensor, needed: Tensor | None = None) -> Tensor:
        """Return the (H, W, 3) uint8 picture with an (H, W) uint8 `hole` painted.

        Only the `needed` part of the hole and its surroundings are painted, if that is given.
        """
        size = shape_of(picture)
        small = shape_within(size, PAINTED_SIDE)
        mask = pool(hole, small) > 0
        wanted = mask if needed is None else pool(needed, small) > 0
        if mask.all():  # near things all over, such as a fence, leave nothing else to continue
            mask = wanted
        if mask.all() or not wanted.any():
            return picture
        x, y, width, height = cv2.boundingRect(wanted.byte().numpy())
        rows = slice(max(0, y - CONTEXT), y + height + CONTEXT)
        columns = slice(max(0, x - CONTEXT), x + width + CONTEXT)
        if mask[rows, columns].all():
            rows = columns = slice(None)
        pooled = pool(picture, small)
        colours = pooled / 255
        colours[rows, columns] = self.inpaint(colours[rows, columns], mask[rows, columns])
        # The network's slight noise would stain a plain backdrop.
        known = (~mask).byte().numpy()
        bounds = [cv2.minMaxLoc(plane, known)[:2] for plane in cv2.split(pooled.numpy())]
        colours = colours.clamp(*torch.tensor(bounds).T / 255)
        if self.sketch:
            colours += self._towards_clip(colours, mask, self.sketch)
        enlarged = cv2.resize(quantise(colours).numpy(), size[::-1], interpolation=cv2.INTER_CUBIC)
        painted = blend(picture, torch.from_numpy(enlarged), hole)
        return with_grain(painted, hole, hole if needed is None else needed, size[0] / small[0])

    def _towards_clip(self, colours: Tensor, mask: Tensor, sketch: Sketch) -> Tensor:
        """Return the smooth change that gives a fill the clip's broad colours."""
        shape, box = shape_of(colours), torch.tensor(self.box)
        points = centres_in((box + SKETCH_REACH) / (1 + 2 * SKETCH_REACH), shape)
        seen = sample(sketch.weight, points) * ((points - 0.5).abs().amax(0) < 0.5) * mask
        sigma = CLIP_BLUR * shape[0] / float(box[3] - box[1])
        change = (sample(sketch.colour, points) - colours) * seen[..., None]
        # Beside the known pixels the inpainter knows better, and the seam must not show.
        trust = ramp(nearest(~mask)[0], 0, 2 * sigma)
        return weighted_blur(change, mask.float()[..., None], sigma) * trust[..., None]
