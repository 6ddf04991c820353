"""The native clip that the model generates: its fixed dimensions, and a detokenizer's output."""

from dataclasses import dataclass, replace

from torch import Tensor

FRAMES = 17
SIZE = 128
SPAN = 4  # frames in each latent frame but the first, which holds only the photo
TOKEN_SIDE = 8  # pixels along each side of a token
LATENT_FRAMES = 1 + FRAMES // SPAN
GRID = SIZE // TOKEN_SIDE
FRAME_TOKENS = GRID * GRID  # tokens in one latent frame
CODE_BITS = 18

# The largest camera move within one training clip. Travel is in median depths.
MOST_TRAVEL = 0.35
MOST_TURN_DEGREES = 20.0
MOST_ZOOM = 1.5

SKETCH_REACH = 0.5
"""How far a sketch extends beyond each border of the photo, as a share of the photo's side."""
SKETCH_SIZE = round(SIZE * (1 + 2 * SKETCH_REACH))


@dataclass(frozen=True)
class Sketch:
    """A low-resolution mosaic of what a clip reveals, warped into the photo's view.

    It shows what lies beyond the photo's border and behind near things. Its tensors are on the CPU.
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
    """(17, 16, 16, 3) an RGB offset for each frame and token: how much a revealed area differs from
    a smooth fill of the background."""
    sketch: Sketch | None = None

    def cpu(self) -> "NativeClip":
        return replace(self, frames=self.frames.cpu(), flow=self.flow.cpu(), tint=self.tint.cpu())
