"""The settings for depth of field, motion blur, stereo and an overlay."""

from dataclasses import dataclass, field

from PIL import Image
from torch import Tensor

from ..errors import CamViGError
from ..io.photo import to_tensor

DEFAULT_BLUR, MAX_BLUR = 1.5, 10.0
MAX_SHUTTER = 360.0
MAX_STEREO = 3.0
NEAREST_OVERLAY, FARTHEST_OVERLAY = 0.1, 100.0

Point = tuple[float, float]
"""x and y in fractions of the photo, from its top left."""


@dataclass(frozen=True)
class Look:
    """Optical effects to draw a video with. By default there are none."""

    blur: float | None = None
    """The widest blur, in percent of a frame's width. None is `DEFAULT_BLUR` with a focus, and no
    blur without."""
    focus: Point | None = None
    """The point that is sharp. None means the subject."""
    focus_to: Point | None = None
    """Where the focus travels to, by the last frame."""
    shutter: float = 0.0
    """Degrees, of the 360 from one frame to the next, for which the shutter is open."""
    overlay: Image.Image | Tensor | None = field(default=None, compare=False)
    """A picture with alpha, which is fitted into the frame that is nearest to the photo's view."""
    overlay_depth: float | None = None
    """The overlay's distance from that frame's camera, in median depths. None puts it just behind
    the subject."""
    stereo: float = 0.0
    """Above 0, a frame is the left eye's and the right eye's, side by side. 1 is comfortable."""

    def __post_init__(self) -> None:
        _check("blur", self.blur, 0, MAX_BLUR)
        _check("shutter", self.shutter, 0, MAX_SHUTTER)
        _check("overlay_depth", self.overlay_depth, NEAREST_OVERLAY, FARTHEST_OVERLAY)
        _check("stereo", self.stereo, 0, MAX_STEREO)
        for name in ("focus", "focus_to"):
            point = getattr(self, name)
            if point is not None and (len(point) != 2 or not all(0 <= x <= 1 for x in point)):
                raise CamViGError(
                    f"The point {tuple(point)} is not in the photo.",
                    f"give {{{name}}} an x and a y from 0 to 1",
                )
        if self.overlay is not None:
            object.__setattr__(self, "overlay", pixels := to_tensor(self.overlay, alpha=True))
            if not (pixels[..., 3] > 1 / 255).any():
                raise CamViGError(
                    "The overlay is wholly transparent.", "give {overlay} a picture that shows"
                )
        elif self.overlay_depth is not None:
            raise CamViGError(
                "There is a depth for an overlay, and no picture.",
                "give {overlay}",
                "leave {overlay_depth} out",
            )

    @property
    def widest_blur(self) -> float:
        """The diameter of the largest blur, as a share of a frame's width."""
        unasked = DEFAULT_BLUR if self.focus or self.focus_to else 0
        return (unasked if self.blur is None else self.blur) / 100

    @property
    def eyes(self) -> int:
        return 2 if self.stereo else 1


def _check(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:  # NaN fails this too
        raise CamViGError(
            f"The {name.replace('_', ' ')} cannot be {value:g}.",
            f"set {{{name}}} between {low:g} and {high:g}",
            setting=name,
        )
