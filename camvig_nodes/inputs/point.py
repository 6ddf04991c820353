"""The value on a wire from PickPoint."""

from dataclasses import dataclass

from ...camvig_core.camera.moves import Point
from ...camvig_core.camera.pivot import depth_at, pivot_at
from ...camvig_core.scene.survey import Survey


@dataclass(frozen=True)
class PickedPoint:
    """A point of the photo, with its depth. Its place in 3D depends on the path node's lens."""

    x: float
    y: float
    aspect: float
    depth: float

    @classmethod
    def on(cls, survey: Survey, x: float, y: float) -> "PickedPoint":
        return cls(x, y, survey.aspect, depth_at(x, y, survey.disparity))

    def in_scene(self, fov: float) -> Point:
        return pivot_at(self.x, self.y, self.aspect, fov, self.depth)
