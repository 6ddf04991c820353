"""The extra data of a path whose first frame is not simply the photo, such as a centred crop."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy.spatial.transform import Rotation

from ..errors import CamViGError
from .limits import check_aspect, check_fov
from .poses import refuse_frames

MAX_SHIFT = 20.0
"""The largest lens shift. It lies beyond the border of the widest lens."""


@dataclass(frozen=True, eq=False)
class Reframing:
    """Where a path's frames lie in relation to the photo.

    The photo's camera is at the origin and has its own lens, wherever frame 0 is.
    """

    photo_fov: float
    shift: np.ndarray
    """(frames, 2) lens shift: a frame's centre lies along (x, y, 1) in its camera's axes. A shift
    moves a crop off the photo's centre, and keeps its verticals straight."""
    photo_frame: int = 0
    """The frame at which the camera is where the photo was taken, or comes nearest."""
    aspect: float | None = None
    """Width over height of the frames that the path's lenses span. None is the photo's."""

    def __post_init__(self) -> None:
        check_fov(self.photo_fov)
        if self.aspect is not None:
            check_aspect(self.aspect)
        shift = np.array(self.shift, np.float32)
        if shift.shape[1:] != (2,):
            raise CamViGError(f"A lens shift is an x and a y for each frame, not {shift.shape}.")
        refuse_frames(~(abs(shift).max(1) <= MAX_SHIFT), f"has a lens shift over {MAX_SHIFT:g}")
        if not isinstance(self.photo_frame, Integral) or not 0 <= self.photo_frame < len(shift):
            raise CamViGError(
                f"The photo's frame must be one of 0 to {len(shift) - 1}, not {self.photo_frame}."
            )
        object.__setattr__(self, "shift", shift.astype(float))
        object.__setattr__(self, "photo_fov", float(np.float32(self.photo_fov)))
        object.__setattr__(self, "photo_frame", int(self.photo_frame))


def turns_for(shift: np.ndarray) -> np.ndarray:
    """Return the (frames, 3, 3) pans and tilts that look where these lens shifts do."""
    x, y = shift.T
    angles = np.column_stack([np.arctan(x), -np.arctan2(y, np.hypot(x, 1))])
    return Rotation.from_euler("YX", angles).as_matrix()
