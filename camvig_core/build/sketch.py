"""What a generated clip reveals, as the broad colours that a fill is to have."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..camera.pinhole import Box
from ..clip import SKETCH_REACH, Sketch
from ..image.raster import Shape, blur, centres_in, nearest, push_pull, ramp, sample

FINEST_OF_TINTS, FINEST_OF_PIXELS = 2.0, 0.7
"""In cells: the blur down to which a sketch holds shapes, if it is made of tints and if of
generated pixels. Twice as far from the seam, it says more than the known cells do."""
BOLD = (0.02, 0.08)
"""Over this range of departure from the smooth continuation, a sketch of tints comes to overrule
the photo's patches. A faint one is a mean of many guesses, and they know edges better."""
FAINT_SAY = 0.3
"""The say that a faint one has in the margin."""
PLAIN = (0.003, 0.012)
INSISTENT = (0.1, 0.16)
"""Beside a backdrop that varies less than the first range, a tint is a stain, unless it departs by
the second: a mean over "nothing" and "something" is a smudge, which neither would be."""
COLOURED = (0.002, 0.006)
"""Over this range of mean distance from grey, a photo comes to take a tint's hue. Each cell tints
one channel, which would stain a black-and-white one."""
_FADING = 0.004


@dataclass(frozen=True)
class Wish:
    """A sketch on a key view's cells."""

    colour: Tensor
    """(h, w, 3), or else what to add to the smooth continuation, if `relative`."""
    weight: Tensor
    relative: bool = True
    finest: float = FINEST_OF_TINTS
    least_say: float = 0.0

    @classmethod
    def of(cls, sketch: Sketch | None, box: Box, cells: Shape, hidden: bool) -> "Wish":
        """For the margin or for a hidden layer of an extent, which is that box of the photo."""
        if sketch is None:
            return cls(torch.zeros(*cells, 3), torch.zeros(cells))
        points = centres_in((torch.tensor(box) + SKETCH_REACH) / (1 + 2 * SKETCH_REACH), cells)
        weight = sample(sketch.weight, points) * ((points - 0.5).abs().amax(0) < 0.5)
        if sketch.tint is None:
            return cls(sample(sketch.colour, points), weight, False, FINEST_OF_PIXELS, 1.0)
        if hidden:  # the clip's background has some foreground in it, and the scene's has none
            return cls(sample(sketch.tint, points), weight)
        return cls(sample(sketch.colour, points), weight, False, least_say=FAINT_SAY)

    def over(self, smooth: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """The (h, w, 3) colours, which are `smooth` where known, and their (h, w, 1) say in the
        fill. Beyond what the clip shows, both die away."""
        shift = self.colour if self.relative else self.colour - smooth
        weight = self.weight * ~known
        both = torch.dstack([shift, torch.ones_like(weight)]) * (weight > 0)[..., None]
        shift, seen = push_pull(both, (weight + known).clamp(min=_FADING)).split(3, -1)
        shift = shift * ramp(nearest(known)[0], 0, 2 * self.finest)[..., None]
        power, area = (blur(each, 5.0) for each in (shift.square().mean(-1), (~known).float()))
        size = (power / area.clamp(min=0.05)).sqrt()[..., None]
        if self.least_say < 1:
            allowed = ramp(_variation(smooth, known), *PLAIN).maximum(ramp(size, *INSISTENT))
            coloured = ramp((smooth - smooth.mean(-1, True))[known].abs().mean(), *COLOURED)
            shift, seen = shift.mean(-1, True).lerp(shift, coloured) * allowed, seen * allowed
        bold = ramp(size, *BOLD)
        return (smooth + shift).clamp(0, 1), seen * (self.least_say + (1 - self.least_say) * bold)

    def boldness(self, say: Tensor) -> Tensor:
        """From 0 to 1: how far a say that `over` gave is more than a faint sketch has."""
        return say if self.least_say == 1 else ramp(say, self.least_say, 1)


def _variation(colours: Tensor, known: Tensor) -> Tensor:
    """(h, w, 1) the standard deviation of the known cells nearest to each."""
    grey = colours.mean(-1)
    sums = blur(torch.dstack([grey, grey.square(), torch.ones_like(grey)]) * known[..., None], 2.0)
    mean, square = (sums[..., :2] / sums[..., 2:].clamp(min=1e-6)).unbind(-1)
    deviation = (square - mean.square()).clamp(min=0).sqrt()
    return blur(deviation.take(nearest(known)[1]), 2.0)[..., None]
