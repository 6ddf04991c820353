"""The Scene: all that a video is drawn from, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras
from ..devices import best_device
from ..errors import CamViGError
from ..memory import require_drawing_memory
from ..progress import Progress, ignore
from ..render.alpha import on_white
from ..render.framing import framed, sized
from ..render.layers import KeyView
from ..render.living.living import Living
from ..render.looks.staging import Staging
from ..render.renderer import Renderer
from ..render.shot import Shot
from ..render.video import Video
from .export import write_export
from .finish import Finish
from .invented import warn_if_too_large
from .plates import Plate, plates_of, with_plates
from .reach import REBUILD, homes_of, refuse_circling, refuse_collision
from .storage import read_scene, write_scene
from .subject import subject_in
from .survey import Survey, is_bordered

FINISH = Finish()


def still_if_none(path: CameraPath | None, finish: Finish) -> tuple[CameraPath, Finish]:
    """With no path the camera holds still and the scene moves. A path comes back fitted."""
    if path is None:
        return CameraPath.move("still"), replace(finish, scene_motion=finish.scene_motion or 1.0)
    return path.fitted(), finish


@dataclass(frozen=True, eq=False)
class Scene:
    """Its tensors are on the CPU."""

    photo: Tensor
    """(H, W, 3) uint8, at full resolution."""
    key_views: tuple[KeyView, ...]
    """The photo's own, then those that a long move needed."""
    tokens: Tensor
    native: Tensor
    """The first generated clip's (5, 16, 16) tokens and (17, 128, 128, 3) frames."""
    motion: Tensor
    """(16, 16, 2) how far each cell of the photo drifts over the living clip, in fractions of the
    picture; 0 where it holds still."""
    subject: Tensor | None
    """(h, w) in 0..1, over the photo."""
    shaping: dict[str, str]
    """Of the `Finish` that it was built with."""
    device: torch.device = field(default_factory=best_device)
    """Where it is drawn."""
    alpha: Tensor | None = None
    """(H, W) uint8, if the photo's transparency was kept."""

    @classmethod
    def load(cls, file: str | Path, device: str | torch.device | None = None) -> "Scene":
        """By default, to be drawn on CUDA or MPS where there is one."""
        return cls(**read_scene(file), device=torch.device(device or best_device()))

    def save(self, file: str | Path) -> None:
        write_scene(file, vars(self))

    def export(self, file: str | Path, path: CameraPath | None = None, fps: float = 24.0) -> None:
        """Write a textured mesh (.glb) or Gaussian splats (.ply), with the photo's camera.

        `path` gives the photo its lens, and a .glb holds it as a second, animated camera.
        """
        scene = self if path is None else self.through(path.photo_fov)
        photo, views = scene.photo, scene.key_views
        if self.alpha is not None:
            photo, views = on_white(Renderer(photo, views, self.device), self.alpha)
        write_export(file, photo, views, path, fps)

    def through(self, fov: float) -> "Scene":
        """Return the same scene for a photo whose horizontal field of view is `fov`."""
        return replace(self, key_views=self._through(fov))

    @property
    def plates(self) -> list[Plate]:
        return plates_of(self.key_views, self.subject)

    @property
    def survey(self) -> Survey:
        view, (height, width) = self.key_views[0], self.photo.shape[:2]
        disparity = view.in_picture(view.layers[0].disparity)
        return Survey(width / height, disparity, self.subject, is_bordered(self.alpha))

    def repainted(self, images: Sequence[Image.Image | Tensor]) -> "Scene":
        """A new scene with these pictures, one for each of `plates`, in place of our fills."""
        return replace(self, key_views=with_plates(self.key_views, self.subject, images))

    def render(
        self,
        path: CameraPath | None = None,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Video:
        """The whole video in memory. To write a long one to a file, use `shoot`."""
        report = progress or ignore
        shot = self.shoot(path, finish, lambda *_: report(0, 1))
        return shot.collected(lambda done, _: report(done, len(shot)))

    def shoot(
        self,
        path: CameraPath | None = None,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Shot:
        """Refuses at once what cannot be drawn. Frames are drawn as they are asked for."""
        if finish.alpha and "alpha" not in self.shaping:
            raise CamViGError(
                "This scene was built with its photo laid over white.",
                "build it again with {alpha}",
            )
        for name, digest in finish.building.digests().items():
            if self.shaping.get(name) != digest:
                raise CamViGError(
                    f"This scene was built with another {name.replace('_', ' ')}: build it again "
                    "from the photo with this one."
                )
        (path, finish), (height, width) = still_if_none(path, finish), self.photo.shape[:2]
        settings = sized(finish.rendering, path, self.photo)
        size, report = settings.frame_size(self.photo), progress or ignore
        if self.device.type == "cpu":
            require_drawing_memory(size, height * width, load=settings.load)
        along, views = Cameras.along(path, width / height), self._through(path.photo_fov)
        disparity, key = self.survey.disparity, views[0].camera(width / height)
        refuse_circling(path, width / height)
        refuse_collision(disparity, key, along, REBUILD)
        cameras = framed(path, self.photo, disparity, settings, lambda: report(0, 1))
        homes = homes_of(cameras, views, width / height, lambda: report(0, 1))
        warn_if_too_large(cameras, path.photo_frame, path.photo_fov, self.survey)
        renderer = Renderer(self.photo, views, self.device)
        staging = Staging.of(
            settings, subject_in(self.survey).point, renderer, cameras, homes, lambda: report(0, 1)
        )
        living = Living.of(self.motion, settings, len(path))
        return Shot(
            self.tokens,
            self.native,
            size,
            renderer,
            cameras,
            living,
            homes,
            staging,
            self.alpha,
            finish.alpha,
        )

    def _through(self, fov: float) -> tuple[KeyView, ...]:
        """A path says what lens the photo has. Later key views fit only the one that they were
        made through."""
        first, *later = self.key_views
        return replace(first, fov=fov), *(later if abs(first.fov - fov) < 1e-2 else ())
