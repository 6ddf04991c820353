"""The Scene: all that a video is drawn from, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..camera.path import CameraPath
from ..camera.pinhole import Cameras
from ..devices import best_device
from ..errors import CamViGError
from ..image.border import Border, border_of
from ..memory import require_drawing_memory
from ..progress import Progress, ignore
from ..render.alpha import on_white
from ..render.framing import framed, sized
from ..render.layers import KeyView
from ..render.living.living import Living
from ..render.looks.draw_plan import DrawPlan
from ..render.renderer import Renderer
from ..render.shot import Shot
from ..render.video import Video
from .export import write_export
from .export.splats import Splats, splats_of
from .finish import Finish
from .invented import warn_if_too_large
from .plates import Plate, plates_of, with_plates
from .reach import REBUILD, covering_views, refuse_circling, refuse_collision
from .settings import BuildSettings
from .storage import read_scene, write_scene
from .subject import subject_in
from .survey import Survey, is_bordered

FINISH = Finish()


def still_if_none(path: CameraPath | None, finish: Finish) -> tuple[CameraPath, Finish]:
    """Return the path, fitted to the photo. With none, only the scene moves."""
    if path is None:
        return CameraPath.move("still"), replace(finish, scene_motion=finish.scene_motion or 1.0)
    return path.fitted(), finish


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo as layers in 3D, from which any move within reach is drawn. It is on the CPU."""

    photo: Tensor
    """(H, W, 3) uint8, at full resolution."""
    key_views: tuple[KeyView, ...]
    """The photo's own view, and then those that a long move needed."""
    tokens: Tensor
    native: Tensor
    """The first generated clip's (5, 16, 16) tokens and (17, 128, 128, 3) frames."""
    motion: Tensor
    """(16, 16, 2) how far each token of the photo drifts over the living clip, in fractions of the
    picture; 0 where it holds still."""
    subject: Tensor | None
    """(h, w) in 0..1, over the photo."""
    shaping: dict[str, str]
    """Digests of the settings that it was built with."""
    device: torch.device = field(default_factory=best_device)
    """Where it is drawn."""
    alpha: Tensor | None = None
    """(H, W) uint8, if the photo's transparency was kept."""

    @classmethod
    def load(cls, file: str | Path, device: str | torch.device | None = None) -> "Scene":
        """Read a saved scene. By default it is drawn on CUDA or MPS where there is one."""
        return cls(**read_scene(file), device=torch.device(device or best_device()))

    def save(self, file: str | Path) -> None:
        write_scene(file, vars(self))

    def export(self, file: str | Path, path: CameraPath | None = None, fps: float = 24.0) -> None:
        """Write a textured mesh (.glb) or Gaussian splats (.ply), with the photo's camera.

        `path` gives the photo its lens, and a .glb holds it as a second, animated camera.
        """
        write_export(file, *self._exported(path), path, fps)

    def splats(self, path: CameraPath | None = None) -> Splats:
        """Return the Gaussians that `export` writes to a .ply, as tensors."""
        photo, views = self._exported(path)
        return splats_of(photo, views[0])

    def _exported(self, path: CameraPath | None) -> tuple[Tensor, Sequence[KeyView]]:
        """Return the photo and key views that an export shows. A cut-out is laid over white."""
        scene = self if path is None else self.through(path.photo_fov)
        photo, views = self.border.mirrored_over(self.photo), scene.key_views
        if self.alpha is None:
            return photo, views
        return on_white(Renderer(photo, views, self.device), self.alpha)

    def through(self, fov: float) -> "Scene":
        """Return the same scene for a photo whose horizontal field of view is `fov`.

        Later key views fit only the lens that they were made through, so another lens drops them.
        """
        first, *later = self.key_views
        if first.fov == fov:
            return self
        later = later if abs(first.fov - fov) < 1e-2 else []
        return replace(self, key_views=(replace(first, fov=fov), *later))

    @property
    def plates(self) -> list[Plate]:
        return plates_of(self.key_views, self.subject)

    @property
    def survey(self) -> Survey:
        view, (height, width) = self.key_views[0], self.photo.shape[:2]
        disparity = view.in_picture(view.layers[0].disparity)
        picture = self.border.box((height, width))
        return Survey(width / height, disparity, self.subject, is_bordered(self.alpha), picture)

    def repainted(self, images: Sequence[Image.Image | Tensor]) -> "Scene":
        """Return a scene with these pictures, one for each of `plates`, in place of its fills."""
        return replace(self, key_views=with_plates(self.key_views, self.subject, images))

    def render(
        self,
        path: CameraPath | None = None,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Video:
        """Draw the whole video into memory. To write a long one to a file, use `shoot`."""
        report = progress or ignore
        shot = self.shoot(path, finish, lambda *_: report(0, 1))
        return shot.collected(lambda done, _: report(done, len(shot)))

    def shoot(
        self,
        path: CameraPath | None = None,
        finish: Finish = FINISH,
        progress: Progress | None = None,
    ) -> Shot:
        """Return frames that are drawn as they are asked for. Refuse at once what cannot be."""
        self._refuse_other_shape(finish.building)
        (path, finish), (height, width) = still_if_none(path, finish), self.photo.shape[:2]
        settings = sized(finish.rendering, path, self.photo)
        size, report = settings.frame_size(self.photo), progress or ignore
        if self.device.type == "cpu":
            require_drawing_memory(size, height * width, load=settings.load)
        survey, views = self.survey, self.through(path.photo_fov).key_views
        key, check = views[0].camera(survey.aspect), partial(report, 0, 1)
        refuse_circling(path, survey.aspect)
        refuse_collision(survey.disparity, key, Cameras.along(path, survey.aspect), REBUILD)
        cameras = framed(path, self.photo, survey.disparity, settings, check, survey.picture)
        view_indices = covering_views(cameras, views, survey.aspect, check)
        warn_if_too_large(cameras, path.photo_frame, path.photo_fov, survey)
        border = self.border
        renderer = Renderer(border.mirrored_over(self.photo), views, self.device)
        plan = DrawPlan.of(
            settings, subject_in(survey).point, renderer, cameras, view_indices, check
        )
        eye_shape = settings.size_for(self.photo)[::-1]
        return Shot(
            self.tokens,
            self.native,
            size,
            renderer,
            cameras,
            Living.of(self.motion, settings, len(path)),
            view_indices,
            plan,
            self.alpha,
            finish.alpha,
            border.drawn(self.photo, eye_shape) if border else None,
        )

    @property
    def border(self) -> Border:
        """The photo's plain border, which holds still in every video."""
        return border_of(self.photo) if self.alpha is None else Border()

    def _refuse_other_shape(self, settings: BuildSettings) -> None:
        if settings.alpha and "alpha" not in self.shaping:
            raise CamViGError(
                "This scene was built with its photo laid over white.",
                "build it again with {alpha}",
            )
        for name, digest in settings.digests().items():
            if self.shaping.get(name) != digest:
                raise CamViGError(
                    f"This scene was built with another {name.replace('_', ' ')}: build it again "
                    "from the photo with this one."
                )
