"""The user's own depth map, which Generate, BuildScene and PickPoint must read alike."""

from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError, DepthMap
from ...camvig_core.depth_file import to_depth
from ...camvig_core.scene.depth_map import NEAR_ENDS
from .declarations import choice, socket, toggle

NOT_CHOSEN = "not chosen"
DEPTH = socket("IMAGE", "Your own depth map of the photo, of any size. LoadDepth reads files.")
METRIC = toggle(False, "The depth map holds distances, so far is bright.")
NEAR = choice(
    (NOT_CHOSEN, *NEAR_ENDS),
    "Which end of the depth map is near. If not chosen, bright; a map that looks inside out is "
    "then refused.",
)
"""Optional, so that a prompt from before it existed can leave it out, which means bright."""
_CLIPPED_SHARE = 0.95
"""Of the pixels that are not black. A 16-bit map has few values under 255."""
_TOP_BYTE_LEVELS = 40
"""The top byte of 10 m in millimetres. No 8-bit map is made that dark."""


def depth_map(image: Tensor, metric: bool, near: Any) -> DepthMap:
    """From an (H, W, C) image."""
    values = to_depth(image.float())
    if image.is_floating_point() and (damage := _damage(values, metric)):
        raise CamViGError(
            f"The depth map is {damage}, as Load Image leaves a 16-bit file. "
            "Load it with CamViG LoadDepth."
        )
    return DepthMap(values, metric, None if near == NOT_CHOSEN else near)


def _damage(values: Tensor, metric: bool) -> str | None:
    """Load Image cuts 16-bit grey off at 255, and keeps only the top byte of 16-bit colour."""
    white = int((values == 1).sum())
    # A white shape on a mostly black ground is a mask, and a fair map, unless black is a hole.
    if white > _CLIPPED_SHARE * values.count_nonzero() and (metric or 2 * white > values.numel()):
        return "clipped to white"
    levels = 255 * values
    low, high = levels.aminmax()
    if 0 <= low < high <= _TOP_BYTE_LEVELS and levels.allclose(levels.round()):
        return "only a few dark levels"
    return None
