"""What a user can ask of a scene's shape, and of the frames that are drawn from it."""

import hashlib
from dataclasses import dataclass, field, replace
from numbers import Integral

from PIL import Image
from torch import Tensor

from ..camera.limits import check_range, check_size
from ..errors import CamViGError
from ..render.looks.look import Look
from .depth_map import DepthMap

MAX_PIXELS = 64_000_000
MAX_SCENE_MOTION = 4.0
MAX_DEPTH_STRENGTH = 2.0


@dataclass(frozen=True)
class Finish:
    size: tuple[int, int] | None = None
    """Width and height; None is the photo's. Another aspect takes the centre of the picture."""
    scene_motion: float = 0.0
    """How fast sky and water drift: 1 is natural. With no path, 0 counts as 1."""
    crop: bool = False
    """Zoom in just enough that no frame looks past the photo's border."""
    depth: DepthMap | None = None
    subject_mask: Tensor | None = field(default=None, compare=False)
    """(h, w) of any size, in 0..1: this is one thing, to be kept whole and in front."""
    depth_strength: float = 1.0
    """0 makes the scene a flat card, and 2 doubles its differences in disparity."""
    look: Look = Look()  # noqa: RUF009 (it is frozen)
    alpha: bool = False
    """Keep the photo's transparency, as an output of its own, where it would be laid over white."""
    depth_frames: bool = False
    """Draw every frame's depth too."""
    motion_mask: Tensor | None = field(default=None, compare=False)
    """(h, w) of any size, in 0..1 over the photo: where the scene may move."""

    def __post_init__(self) -> None:
        check_range("The scene motion", self.scene_motion, 0, MAX_SCENE_MOTION, "scene_motion")
        check_range(
            "The depth strength", self.depth_strength, 0, MAX_DEPTH_STRENGTH, "depth_strength"
        )
        if self.size is not None:
            check_frame_size(self.size)
        if self.motion_mask is not None:
            _check_mask("motion", self.motion_mask)
        if (mask := self.subject_mask) is not None:
            _check_mask("subject", mask)
            if not 0 < (mask > 0.5).float().mean() < 1:
                raise CamViGError(
                    "The subject mask is one shade: paint the subject white and the rest black."
                )

    def for_photo(self, photo: Image.Image | Tensor) -> "Finish":
        """With a depth map that knows how the photo's EXIF turns it."""
        return replace(self, depth=self.depth and self.depth.for_photo(photo))

    def size_for(self, photo: Tensor) -> tuple[int, int]:
        size = self.size or (photo.shape[1], photo.shape[0])
        check_frame_size(size)
        return size

    def frame_size(self, photo: Tensor) -> tuple[int, int]:
        """With both eyes' pictures, if the look has two."""
        width, height = self.size_for(photo)
        check_frame_size(size := (self.look.eyes * width, height))
        return size

    @property
    def load(self) -> float:
        """Memory to draw with, over a plain drawing's. Blurs work in floats, alpha is a second
        drawing, and scene motion has a texture and mattes of its own."""
        blurs = 1.4 if self.look.widest_blur or self.look.shutter else 1.0
        return blurs * (1 + self.alpha) + (0.7 if self.scene_motion else 0)

    def shaping(self) -> dict[str, str]:
        """A digest of each setting that changes a scene's shape, unless it is at its default."""
        digests = {} if self.depth_strength == 1 else {"depth_strength": f"{self.depth_strength:g}"}
        if self.depth is not None:
            kind = "metric" if self.depth.metric else self.depth.near or "bright"
            digests["depth"] = f"{kind} {_digest(self.depth.values)}"
        if self.subject_mask is not None:
            digests["subject_mask"] = _digest(self.subject_mask)
        return digests | ({"alpha": "kept"} if self.alpha else {})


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


def _check_mask(kind: str, mask: Tensor) -> None:
    if not isinstance(mask, Tensor):
        raise CamViGError(f"A {kind} mask is a tensor, not a {type(mask).__name__}.")
    if mask.ndim != 2 or not mask.numel() or not ((mask >= 0) & (mask <= 1)).all():
        raise CamViGError(f"A {kind} mask is (height, width) values from 0 to 1.")


def _digest(values: Tensor) -> str:
    return hashlib.sha256(values.detach().cpu().float().contiguous().numpy().data).hexdigest()[:16]
