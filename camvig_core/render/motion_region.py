"""A region of the photo that the user sets flowing."""

import math
from dataclasses import dataclass
from numbers import Real

from torch import Tensor

from ..camera.limits import check_range
from ..errors import CamViGError
from ..image.masks import check_mask

DIRECTIONS = {"right": 0.0, "up": 90.0, "left": 180.0, "down": 270.0}
MAX_SPEED = 4.0
PACE = 0.1 / 24
"""At speed 1, a texture crosses this share of the picture's side in a frame."""


@dataclass(frozen=True, eq=False)
class MotionRegion:
    """Whatever `mask` covers flows in one direction and loops, be it water or not."""

    mask: Tensor
    """(h, w) of any size, in 0..1 over the photo. Grey fades the motion."""
    direction: str | float
    """A name in `DIRECTIONS`, or degrees anticlockwise from the right."""
    speed: float = 1.0
    """1 is a tenth of the picture's side in 24 frames. 0 holds the region still."""

    def __post_init__(self) -> None:
        check_mask("motion region's", self.mask)
        if not self.mask.any():
            raise CamViGError("A motion region's mask is all black. Paint what should flow white.")
        if not isinstance(self.degrees, Real) or not math.isfinite(self.degrees):
            raise CamViGError(
                f"A direction is {', '.join(DIRECTIONS)} or a number of degrees, not "
                f"{self.direction!r:.30}.",
                setting="direction",
            )
        check_range("A motion region's speed", self.speed, 0, MAX_SPEED, "speed")

    @property
    def degrees(self) -> float:
        if isinstance(self.direction, str):
            return DIRECTIONS.get(self.direction, math.nan)
        return self.direction

    def step(self, aspect: float) -> tuple[float, float]:
        """Return the travel in one frame, in fractions of the width and height of a photo."""
        angle, length = math.radians(self.degrees), PACE * self.speed
        return length * math.cos(angle) / aspect**0.5, -length * math.sin(angle) * aspect**0.5
