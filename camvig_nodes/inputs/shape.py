"""The value on a `shape` wire: what the user knows of a photo's depth and subject."""

from dataclasses import dataclass, replace

from torch import Tensor

from ...camvig_core import CamViGError, CamViGPipeline, Finish
from ...camvig_core.models.depth.outside import OutsideDepth
from .. import host
from .declarations import SHAPE, socket
from .depth import depth_map
from .images import as_batch
from .model import Model

SHAPE_INPUT = socket(SHAPE, "From Shape: a subject mask, a depth strength or another depth model.")


@dataclass(frozen=True)
class Shape:
    depth_strength: float = 1.0
    subjects: Tensor | None = None
    """(B, H, W) in 0..1."""
    depth_model: host.Offloaded[OutsideDepth] | None = None

    def finishes(
        self, base: Finish, photos: int, depth: Tensor | None, metric: bool, near: str
    ) -> list[Finish]:
        """One for each photo of a batch."""
        maps = None if depth is None else as_batch("depth", depth)
        for name, batch in ("depth maps", maps), ("subject masks", self.subjects):
            if batch is not None and len(batch) not in (1, photos):
                raise CamViGError(f"There are {len(batch)} {name} for {photos} photos.")
        return [self.finish(base, index, depth, metric, near) for index in range(photos)]

    def finish(
        self, base: Finish, index: int, depth: Tensor | None, metric: bool, near: str
    ) -> Finish:
        """For a batch's photo, with its depth map. A single map or mask serves every photo."""
        maps, masks = None if depth is None else as_batch("depth", depth), self.subjects
        return replace(
            base,
            depth=None if maps is None else depth_map(maps[index % len(maps)], metric, near),
            subject_mask=None if masks is None else masks[index % len(masks)],
            depth_strength=self.depth_strength,
        )

    def pipeline(self, model: Model, depth: Tensor | None) -> CamViGPipeline:
        """Ready to run. A depth map leaves the depth model unused."""
        return model.ready(self.depth_model if depth is None else None)


AS_ESTIMATED = Shape()
