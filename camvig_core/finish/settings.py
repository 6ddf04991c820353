"""What a user can ask of the finisher."""

from dataclasses import dataclass
from numbers import Integral

from ..camera.limits import check_range, check_size
from ..errors import CamViGError
from ..scene.own_depth import DepthMap

MAX_PIXELS = 64_000_000
MAX_SCENE_MOTION = 4.0


@dataclass(frozen=True)
class Finish:
    size: tuple[int, int] | None = None
    """Width and height; None is the photo's. Another aspect takes the centre of the picture."""
    scene_motion: float = 0.0
    """How much to show of the generated motion that the camera does not explain."""
    crop: bool = False
    """Zoom in just enough that no frame looks past the photo's border."""
    depth: DepthMap | None = None

    def __post_init__(self) -> None:
        check_range("The scene motion", self.scene_motion, 0, MAX_SCENE_MOTION)
        if self.size is not None:
            check_frame_size(self.size)


def check_frame_size(size: tuple[int, int]) -> None:
    if len(size) != 2 or not all(isinstance(side, Integral) for side in size):
        raise CamViGError(f"A video's size is a whole width and height, not {size}.")
    check_size(size)
    if size[0] * size[1] > MAX_PIXELS:
        raise CamViGError(
            f"A video of {size[0]}x{size[1]} is over the limit of {MAX_PIXELS // 10**6} "
            "megapixels a frame; ask for a smaller size."
        )
