"""Works out the cameras that the viewport plays, and where the scene can no longer be drawn."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...camvig_core import CameraPath, CamViGError, Finish, Scene
from ...camvig_core.camera.moves import Point
from ...camvig_core.camera.pinhole import Cameras
from ...camvig_core.camera.poses import BadFrameError
from ...camvig_core.image.raster import centres, shape_of
from ...camvig_core.progress import ignore
from ...camvig_core.render.framing import framed
from ...camvig_core.render.layers import LEAST_JUMP
from ...camvig_core.render.point_cloud import refuse_far_turns
from ...camvig_core.scene.reach import REBUILD
from ..inputs.drawing import Drawing
from .meshes import clip_matrices

MOST_FRAMES = 600
"""A longer path is shown by this many frames, spread evenly over it."""
AIM_RADIUS = 0.01
"""A click picks the nearest surface within this share of the frame."""


@dataclass(frozen=True)
class Playback:
    scene: Scene
    photo_camera: Cameras
    size: tuple[int, int]
    numbers: np.ndarray
    """The (n,) frame numbers that are shown."""
    cameras: Cameras
    homes: np.ndarray
    """The (n,) index of the key view that each frame is drawn from."""
    refusal: CamViGError | None
    drawn: int
    """How many of the shown frames come before the refusal."""

    @classmethod
    def of(cls, scene: Scene, path: CameraPath, drawing: dict[str, Any]) -> "Playback":
        """Play a path through a scene. `drawing` holds Generate's or RenderScene's widgets."""
        aimed = Drawing(path, **drawing).aimed(scene.photo)
        assert aimed.path is not None
        path = aimed.path
        numbers = np.linspace(0, len(path) - 1, min(len(path), MOST_FRAMES)).round().astype(int)
        path, survey = path.fitted().sampled(numbers), scene.survey
        finish = replace(aimed, path=path).finish(scene.photo)
        size, refusal, homes = finish.rendering.size_for(scene.photo), None, np.zeros(1, int)
        drawn = len(path)
        while drawn:  # the part before one refusal may meet another
            try:
                if aimed.is_open:  # the scene's first key view stands in for the point cloud
                    refuse_far_turns(Cameras.along(path.cut(drawn - 1), survey.aspect))
                    break
                shot = scene.shoot(path.cut(drawn - 1), finish)
            except CamViGError as error:
                refusal, drawn = error, error.frame if isinstance(error, BadFrameError) else 0
            else:
                homes = shot.view_indices
                break
        if refusal or aimed.is_open:
            settings = (Finish(size) if refusal else finish).rendering
            cameras = framed(path, scene.photo, survey.disparity, settings, ignore, survey.picture)
        else:
            cameras = shot.cameras
        homes = np.pad(homes, (0, len(path) - len(homes)), "edge")
        camera = Cameras.of_photo(path.photo_fov, survey.aspect)
        return cls(scene, camera, size, numbers, cameras, homes, refusal, drawn)

    def as_json(self, pivot: Point) -> dict[str, Any]:
        matrices, aspect = np.empty((len(self.homes), 16)), self.scene.survey.aspect
        for home in np.unique(self.homes):
            key = self.scene.key_views[home].camera(aspect) if home else self.photo_camera
            matrices[self.homes == home] = clip_matrices(
                self.cameras[self.homes == home].rays_in(key)
            )
        x, y, z = self.photo_camera.lenses[0] @ pivot
        rays = self.cameras.rays_in(self.photo_camera)
        seen = rays.in_viewers(np.array([[x / z, y / z]]), np.array([1 / z]))[:, 0]
        return {
            "aspect": self.size[0] / self.size[1],
            "photo_widths": float(self.photo_camera.focal[0, 0] / self.cameras.focal[0, 0]),
            "homes": self.homes.tolist(),
            "matrices": matrices.round(6).tolist(),
            "pivots": np.nan_to_num(seen, nan=-1).round(4).tolist(),
            "refused": int(self.numbers[self.drawn]) if self.refusal else None,
        }

    def warning(self, rebuilt: bool) -> str | None:
        """Say why the path cannot be drawn whole. `rebuilt` means a run builds a scene for it."""
        if (refusal := self.refusal) is None:
            return None
        first = self.numbers[self.drawn]
        if rebuilt and REBUILD in refusal.remedies:
            return f"From frame {first} the path leaves this scene. Run to build one for it."
        if isinstance(refusal, BadFrameError) and self.numbers[-1] >= len(self.numbers):
            return f"From about frame {first} the scene cannot draw this path."
        return refusal.worded({"crop": "crop"})

    def aimed(self, frame: int, x: float, y: float) -> list[float]:
        """Return the point of the photo that a frame shows at x and y, all in picture fractions."""
        disparity, index = self.scene.survey.disparity, int(abs(self.numbers - frame).argmin())
        points, values = centres(shape_of(disparity)).flatten(1).T.numpy(), disparity.flatten()
        rays = self.cameras[index : index + 1].rays_in(self.photo_camera)
        offsets = rays.in_viewers(points, values.numpy())[0] - (x, y)
        misses = np.nan_to_num(np.linalg.norm(offsets, axis=1), nan=np.inf)
        close = misses <= misses.min() + AIM_RADIUS
        in_front = close & (values.numpy() >= (1 - LEAST_JUMP) * values.numpy()[close].max())
        return points[np.where(in_front, misses, np.inf).argmin()].astype(float).round(3).tolist()
