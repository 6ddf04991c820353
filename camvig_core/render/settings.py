"""The settings that draw a scene. None of them changes the scene itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

from torch import Tensor

from ..camera.limits import check_range, check_size
from ..errors import CamViGError
from ..image.masks import check_mask
from .look import Look
from .motion_region import MotionRegion

MAX_PIXELS = 64_000_000
MAX_SCENE_MOTION = 4.0


@dataclass(frozen=True)
class RenderSettings:
    """The fields of `Finish` that affect drawing. They are described there."""

    size: tuple[int, int] | None = None
    scene_motion: float = 0.0
    crop: bool = False
    look: Look = Look()  # noqa: RUF009 (it is frozen)
    alpha: bool = False
    depth_frames: bool = False
    motion_mask: Tensor | None = field(default=None, compare=False)
    motion_regions: Sequence[MotionRegion] = ()

    def __post_init__(self) -> None:
        check_range("The scene motion", self.scene_motion, 0, MAX_SCENE_MOTION, "scene_motion")
        if self.size is not None:
            check_frame_size(self.size)
        if self.motion_mask is not None:
            check_mask("motion", self.motion_mask)
        regions = self.motion_regions
        if not isinstance(regions, Sequence) or not all(type(x) is MotionRegion for x in regions):
            raise CamViGError("The motion regions are a list or a tuple of MotionRegion.")

    def size_for(self, photo: Tensor) -> tuple[int, int]:
        """Return the width and height of one eye's picture."""
        size = self.size or (photo.shape[1], photo.shape[0])
        check_frame_size(size)
        return size

    def frame_size(self, photo: Tensor) -> tuple[int, int]:
        """Return the width and height of a whole frame, which in stereo holds two pictures."""
        width, height = self.size_for(photo)
        check_frame_size(size := (self.look.eyes * width, height))
        return size

    @property
    def load(self) -> float:
        """The memory that drawing takes, as a multiple of a plain drawing's.

        Blurs work in floats, alpha is a second drawing, and scene motion has its own textures.
        """
        blurs = 1.4 if self.look.widest_blur or self.look.shutter else 1.0
        return blurs * (1 + self.alpha) + (0.7 if self.scene_motion or self.motion_regions else 0)


def check_frame_size(size: tuple[int, int]) -> None:
    if len(size) != 2 or not all(isinstance(side, Integral) for side in size):
        raise CamViGError(f"A video's size is a whole width and height, not {size}.")
    check_size(size)
    if size[0] * size[1] > MAX_PIXELS:
        raise CamViGError(
            f"A video of {size[0]}x{size[1]} is over the limit of {MAX_PIXELS // 10**6} "
            "megapixels a frame.",
            "ask for a smaller {size}",
        )
