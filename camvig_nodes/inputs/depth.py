"""The inputs for the user's own depth map, and how an IMAGE becomes one."""

from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError, DepthMap
from ...camvig_core.depth_file import to_depth
from ...camvig_core.scene.depth_map import NEAR_ENDS
from .declarations import advanced, choice, socket, toggle
from .images import as_batch

NOT_CHOSEN = "not chosen"
DEPTH = socket("IMAGE", "Your own depth map of the photo, of any size. LoadDepth reads files.")
METRIC = toggle(False, "The depth map holds distances, so far is bright.")
NEAR = choice(
    (NOT_CHOSEN, *NEAR_ENDS),
    "Which end of the depth map is near. If not chosen, bright; a map that looks inside out is "
    "then refused.",
)
"""A prompt that leaves this out means bright."""
# The nodes that take a Shape can take a depth map directly too, but one Shape serves them all.
DIRECT_DEPTH = socket("IMAGE", "A depth map for this node alone. Shape gives one to several nodes.")
DIRECT_METRIC, DIRECT_NEAR = advanced(METRIC), advanced(NEAR)
_CLIPPED_SHARE = 0.95
"""A map is clipped if this share of its non-black pixels is white. Few 16-bit values are < 255."""
_TOP_BYTE_LEVELS = 40
"""The top byte of 10 m in millimetres. A true 8-bit map is never that dark throughout."""


def depth_maps(images: Tensor, metric: bool, near: Any) -> tuple[DepthMap, ...]:
    """Return a depth map for each picture of an IMAGE input."""
    return tuple(_depth_map(image, metric, near) for image in as_batch("depth", images))


def _depth_map(image: Tensor, metric: bool, near: Any) -> DepthMap:
    values = to_depth(image.float())
    if image.is_floating_point() and (damage := _damage(values, metric)):
        raise CamViGError(
            f"The depth map is {damage}, as Load Image leaves a 16-bit file. "
            "Load it with CamViG LoadDepth."
        )
    return DepthMap(values, metric, None if near == NOT_CHOSEN else near)


def _damage(values: Tensor, metric: bool) -> str | None:
    """Describe the damage that Load Image has done to a 16-bit map, if any.

    It clips 16-bit grey at 255, and keeps only the top byte of 16-bit colour.
    """
    white = int((values == 1).sum())
    # A white shape on a mostly black ground is a mask, and a fair map, unless black is a hole.
    if white > _CLIPPED_SHARE * values.count_nonzero() and (metric or 2 * white > values.numel()):
        return "clipped to white"
    levels = 255 * values
    low, high = levels.aminmax()
    if 0 <= low < high <= _TOP_BYTE_LEVELS and levels.allclose(levels.round()):
        return "only a few dark levels"
    return None
