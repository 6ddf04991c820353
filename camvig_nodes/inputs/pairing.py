"""Which photo of a batch a framed path is for.

ComfyUI runs a node once for each path of a list, and gives it the whole batch every time.
"""

from dataclasses import dataclass, replace

from ...camvig_core import CameraPath, CamViGError
from ...camvig_core.camera.reframing import Reframing


@dataclass(frozen=True, eq=False)
class _InBatch(Reframing):
    """In the reframing, because every path that is made from this one keeps that."""

    index: int = 0
    photos: int = 1


def for_photo(path: CameraPath, index: int, photos: int) -> CameraPath:
    if photos == 1:
        return path
    own = vars(path.reframed().reframing)
    return replace(path, reframing=_InBatch(**{**own, "index": index, "photos": photos}))


def photos_for(path: CameraPath | None, photos: int) -> range:
    """The places in a batch of those that the path is for. Most paths are for all."""
    own = None if path is None else path.reframing
    if not isinstance(own, _InBatch) or photos == 1:
        return range(photos)
    if own.photos != photos:
        raise CamViGError(
            f"The paths were framed for {own.photos} photos, and this is a batch of {photos}. "
            "Wire the same photos to both nodes."
        )
    return range(own.index, own.index + 1)
