"""What a command starts from: a photo, or a saved scene."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from ..errors import CamViGError
from ..io.photo import opened, orientation_of, to_tensor
from ..scene.scene import Scene
from .model_options import SAMPLING_OPTIONS, WEIGHT_OPTIONS

SCENE_SUFFIX = ".safetensors"
_SHAPE_OPTIONS = ("depth", "metric", "near", "depth_model", "subject_mask", "depth_strength")


@dataclass(frozen=True)
class Source:
    photo: Tensor
    """(H, W, 3): floats in 0..1, with alpha too if that is kept, or a scene's own uint8."""
    orientation: int = 1
    """How the photo's EXIF has turned it."""
    scene: Scene | None = None

    @classmethod
    def read(cls, file: Path, options: argparse.Namespace) -> "Source":
        if not is_scene(file):
            with opened("photo", file) as image:
                return cls(to_tensor(image, options.alpha), orientation_of(image))
        seed = () if options.shake else ("seed",)
        refuse_with_scene(options, *_SHAPE_OPTIONS, *WEIGHT_OPTIONS, *SAMPLING_OPTIONS, *seed)
        scene = Scene.load(file, options.device)
        return cls(scene.photo, scene=scene)

    @property
    def size(self) -> tuple[int, int]:
        return self.photo.shape[1], self.photo.shape[0]

    @property
    def aspect(self) -> float:
        return self.photo.shape[1] / self.photo.shape[0]


def is_scene(file: str | Path) -> bool:
    return Path(file).suffix.lower() == SCENE_SUFFIX


def refuse_with_scene(options: argparse.Namespace, *names: str) -> None:
    for name in names:
        if name in options.given:
            raise CamViGError(
                f"{options.flags[name]} cannot act on a scene that is already built: give it to "
                "`camvig scene` with the photo."
            )
