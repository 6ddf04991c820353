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

SKETCH_REACH = 0.5
"""In sides of the photo: how far beyond each border a sketch extends."""
SKETCH_SIZE = round(SIZE * (1 + 2 * SKETCH_REACH))


@dataclass(frozen=True)
class Sketch:
    """All that a clip reveals, on the photo's plane: beyond its border, and behind what is near.

    Its tensors are on the CPU.
    """

    colour: Tensor
    """(256, 256, 3) in 0..1."""
    weight: Tensor
    """(256, 256) 1 where the clip shows that place, 0 where it never does."""


@dataclass(frozen=True)
class NativeClip:
    frames: Tensor
    """(17, 128, 128, 3) in 0..1."""
    flow: Tensor
    """(17, 128, 128, 2) displacement of each pixel of the photo, in picture fractions."""
    tint: Tensor
    """(17, 16, 16, 3) RGB by which revealed areas differ from the background's smooth
    continuation, on each frame's own grid."""
    sketch: Sketch | None = None

    def cpu(self) -> "NativeClip":
        return replace(self, frames=self.frames.cpu(), flow=self.flow.cpu(), tint=self.tint.cpu())
