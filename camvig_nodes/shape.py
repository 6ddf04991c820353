"""What the user knows of a photo's shape, which Generate, BuildScene and PickPoint read alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from ..camvig_core import CamViGError, Finish
from ..camvig_core.scene.finish import MAX_DEPTH_STRENGTH
from .depth_inputs import depth_map
from .images import as_batch
from .inputs import SHAPE, Inputs, number, socket

SHAPE_INPUT = socket(SHAPE, "From Shape: a subject mask, a depth strength or another depth model.")


@dataclass(frozen=True)
class Shape:
    depth_strength: float = 1.0
    subjects: Tensor | None = None
    """(B, H, W) in 0..1."""

    def finishes(
        self, finish: Finish, photos: int, depth: Tensor | None, metric: bool, near: str
    ) -> list[Finish]:
        """`finish` for each photo of a batch, with this shape and the photo's own depth map."""
        maps = _each(None if depth is None else as_batch("depth", depth), photos, "depth maps")
        return [
            replace(
                finish,
                depth=None if values is None else depth_map(values, metric, near),
                subject_mask=subject,
                depth_strength=self.depth_strength,
            )
            for values, subject in zip(maps, _each(self.subjects, photos, "masks"), strict=True)
        ]


AS_ESTIMATED = Shape()


def _each(batch: Tensor | None, photos: int, what: str) -> Sequence[Tensor | None]:
    if batch is None:
        return [None] * photos
    if len(batch) not in (1, photos):
        raise CamViGError(f"There are {len(batch)} {what} for {photos} photos.")
    return list(batch) * (photos // len(batch))


class CamViGShape:
    DESCRIPTION = "Corrects a photo's 3D shape: marks its subject, or changes its depth."
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (SHAPE,)
    RETURN_NAMES = ("shape",)
    OUTPUT_TOOLTIPS = ("For Generate or BuildScene, and for PickPoint.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "depth_strength": number(
                    1, 0, MAX_DEPTH_STRENGTH, 0.05, "0 is a flat card; 2 doubles the parallax."
                ),
            },
            "optional": {
                "subject_mask": socket("MASK", "1 on one thing, to keep it whole and in front.")
            },
        }

    def run(self, depth_strength: float, subject_mask: Tensor | None = None) -> tuple[Shape]:
        if subject_mask is not None:
            masks = subject_mask[None] if subject_mask.ndim == 2 else subject_mask
            # Resampling leaves a mask a little outside 0..1.
            subject_mask = as_batch("subject_mask", masks)[..., 0].float().clamp(0, 1)
        return (Shape(depth_strength, subject_mask),)
