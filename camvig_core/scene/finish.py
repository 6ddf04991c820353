"""`Finish`: the public settings, which are split into those for building and for drawing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

from PIL import Image
from torch import Tensor

from ..render.look import Look
from ..render.motion_region import MotionRegion
from ..render.settings import RenderSettings
from .depth_map import DepthMap
from .settings import BuildSettings


@dataclass(frozen=True)
class Finish:
    size: tuple[int, int] | None = None
    """The video's width and height, or None for the photo's. Another aspect crops the centre."""
    scene_motion: float = 0.0
    """How fast sky and water drift: 1 is natural. With no path, 0 counts as 1."""
    crop: bool = False
    """Zoom in just enough that no frame looks past the photo's border."""
    depth: DepthMap | None = None
    subject_mask: Tensor | None = field(default=None, compare=False)
    """(h, w) of any size, in 0..1. It marks one object, which is kept whole and in front."""
    depth_strength: float = 1.0
    """0 makes the scene a flat card, and 2 doubles its differences in disparity."""
    look: Look = Look()  # noqa: RUF009 (it is frozen)
    alpha: bool = False
    """Keep the photo's transparency as a separate output. By default it is laid over white."""
    depth_frames: bool = False
    """Draw every frame's depth too."""
    motion_mask: Tensor | None = field(default=None, compare=False)
    """(h, w) of any size, in 0..1 over the photo: where sky and water may drift."""
    motion_regions: Sequence[MotionRegion] = ()
    """Regions that flow as the user directs, whatever `scene_motion` is. Later ones lie on top."""

    def __post_init__(self) -> None:
        _ = self.building, self.rendering  # each checks its own settings

    @property
    def building(self) -> BuildSettings:
        return BuildSettings(**{x.name: getattr(self, x.name) for x in fields(BuildSettings)})

    @property
    def rendering(self) -> RenderSettings:
        return RenderSettings(**{x.name: getattr(self, x.name) for x in fields(RenderSettings)})

    def for_photo(self, photo: Image.Image | Tensor) -> "Finish":
        """Return these settings with a depth map that knows the photo's EXIF orientation."""
        return replace(self, depth=self.depth and self.depth.for_photo(photo))
