"""Reading what a command starts from: a photo, or a saved scene."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ..camera.path import CameraPath
from ..errors import CamViGError
from ..io.photo import opened, to_tensor
from ..io.photo_tags import exif_fov, orientation_of
from ..scene.scene import Scene
from .model_options import SAMPLING_OPTIONS, WEIGHT_OPTIONS

SCENE_SUFFIX = ".safetensors"
_SHAPE_OPTIONS = ("depth", "metric", "near", "depth_model", "subject_mask", "depth_strength")


@dataclass(frozen=True)
class Source:
    photo: Tensor
    """(H, W, 3), with alpha too if that is kept: uint8, or floats in 0..1."""
    orientation: int = 1
    """The photo's EXIF orientation, which has been applied."""
    fov: float | None = None
    """The lens in horizontal degrees, from the photo's EXIF or from the scene."""
    scene: Scene | None = None

    @classmethod
    def read(cls, file: Path, options: argparse.Namespace) -> "Source":
        if not is_scene(file):
            with opened("photo", file) as image:
                photo = to_tensor(image, options.alpha, compact=True)
                fov = exif_fov(image, photo.shape[1] / photo.shape[0])
                return cls(photo, orientation_of(image), fov)
        seed = () if options.shake else ("seed",)
        refuse_with_scene(options, *_SHAPE_OPTIONS, *WEIGHT_OPTIONS, *SAMPLING_OPTIONS, *seed)
        scene = Scene.load(file, options.device)
        return cls(scene.photo, fov=scene.key_views[0].fov, scene=scene)

    def lens_note(self, options: argparse.Namespace, path: CameraPath) -> str:
        """Return a phrase that names the photo's lens, or "" if the path has another."""
        own = self.fov is not None and abs(path.photo_fov - self.fov) < 1e-3
        used = own and self.scene is None and options.fov is None
        return f"through the photo's own lens (--fov {self.fov:g})" if used else ""

    @property
    def size(self) -> tuple[int, int]:
        return self.photo.shape[1], self.photo.shape[0]

    @property
    def aspect(self) -> float:
        return self.photo.shape[1] / self.photo.shape[0]


def is_scene(file: str | Path) -> bool:
    return Path(file).suffix.lower() == SCENE_SUFFIX


def refuse_with_scene(options: argparse.Namespace, *names: str) -> None:
    """Refuse any of these options, which act only while a scene is built."""
    for name in names:
        if name in options.given:
            raise CamViGError(
                f"{options.flags[name]} cannot act on a scene that is already built: give it to "
                "`camvig scene` with the photo."
            )
