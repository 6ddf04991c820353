"""The user's own depth map, which Generate and PickPoint must read alike."""

from torch import Tensor

from ..camvig_core import DepthMap
from ..camvig_core.photo import to_depth
from .images import as_batch
from .inputs import socket, toggle

DEPTH = socket("IMAGE", "Your own depth map of the photo, of any size. Near is bright.")
METRIC = toggle(False, "The depth map holds distances, so far is bright.")


def depth_map(depth: Tensor | None, index: int, metric: bool) -> DepthMap | None:
    """The map for a batch's photo; a single map serves every photo."""
    if depth is None:
        return None
    maps = as_batch("depth", depth)
    return DepthMap(to_depth(maps[index % len(maps)].float()), metric)
