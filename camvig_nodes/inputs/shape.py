"""The value on a `shape` wire: what the user knows of a photo's depth and subject."""

from dataclasses import dataclass, replace
from typing import TypeVar

from torch import Tensor

from ...camvig_core import CamViGError, CamViGPipeline, DepthMap, Finish
from ...camvig_core.models.depth.outside import OutsideDepth
from .. import host
from .declarations import SHAPE, socket
from .depth import depth_maps
from .model import Model

Value = TypeVar("Value")
SHAPE_INPUT = socket(SHAPE, "From Shape: your own depth, a subject mask or a depth strength.")


@dataclass(frozen=True)
class Shape:
    """Each tuple is empty, or has one entry for all photos of a batch, or one for each."""

    depth_strength: float = 1.0
    subject_masks: tuple[Tensor, ...] = ()
    depth_maps: tuple[DepthMap, ...] = ()
    lenses: tuple[float, ...] = ()
    """Horizontal fields of view, in degrees."""
    depth_model: host.Offloaded[OutsideDepth] | None = None

    def with_depth(self, depth: Tensor | None, metric: bool, near: str) -> "Shape":
        """Add the depth map that is wired to a node's own `depth` input, if one is."""
        if depth is None:
            return self
        if self.depth_maps:
            raise CamViGError("The depth is given twice: here, and through Shape. Unplug one.")
        return replace(self, depth_maps=depth_maps(depth, metric, near))

    def finishes(self, base: Finish, photos: int) -> list[Finish]:
        """Return `base` with this shape's settings, for each photo of a batch."""
        for name, batch in ("depth maps", self.depth_maps), ("subject masks", self.subject_masks):
            if len(batch) not in (0, 1, photos):
                raise CamViGError(f"There are {len(batch)} {name} for {photos} photos.")
        return [self.finish(base, index) for index in range(photos)]

    def finish(self, base: Finish, index: int) -> Finish:
        return replace(
            base,
            depth=_for_photo(self.depth_maps, index),
            subject_mask=_for_photo(self.subject_masks, index),
            depth_strength=self.depth_strength,
        )

    def lens(self, index: int) -> float | None:
        return _for_photo(self.lenses, index)

    def pipeline(self, model: Model) -> CamViGPipeline:
        """Return the pipeline, ready to run. With a depth map, the depth model is not loaded."""
        return model.ready(None if self.depth_maps else self.depth_model)


AS_ESTIMATED = Shape()


def _for_photo(values: tuple[Value, ...], index: int) -> Value | None:
    return values[index % len(values)] if values else None
