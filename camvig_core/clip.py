"""The model's own clip: its fixed shape, and what a detokenizer hands to the scene."""

from dataclasses import dataclass, replace

from torch import Tensor

FRAMES = 17
SIZE = 128
SPAN = 4  # frames to a latent frame, after the photo's own
CELL = 8  # pixels to a token, along each side
LATENT_FRAMES = 1 + FRAMES // SPAN
GRID = SIZE // CELL
CELLS = GRID * GRID
CODE_BITS = 18

# How far the camera goes within one training clip.
MOST_TRAVEL = 0.35
MOST_TURN_DEGREES = 20.0
MOST_ZOOM = 1.5


@dataclass(frozen=True)
class NativeClip:
    frames: Tensor
    """(17, 128, 128, 3) in 0..1."""
    flow: Tensor
    """(17, 128, 128, 2) displacement of each pixel of the photo, in picture fractions."""
    tint: Tensor
    """(17, 16, 16, 3) RGB by which revealed areas differ from the background's smooth
    continuation, on each frame's own grid. This is the generated content of the fill."""

    def cpu(self) -> "NativeClip":
        return replace(self, **{name: x.cpu() for name, x in vars(self).items() if x is not None})
