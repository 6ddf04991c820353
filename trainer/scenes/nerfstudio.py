"""A data source that renders clips from a trained nerfstudio model, through `ns-render`.

That command renders a whole camera path at a time and gives depth only as 8-bit false colour. So
our own quick field of the same capture chooses the cameras and supplies depth, and the model
supplies the pixels.
"""

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from camvig_core.camera.formats import blaming
from camvig_core.camera.formats.records import FLIP_Y_AND_Z
from camvig_core.camera.formats.text import read_json, stack_matrices
from camvig_core.camera.poses import fov_of
from camvig_core.errors import CamViGError
from camvig_core.image.flow import small_picture
from camvig_core.io.photo import read_photo

from ..data.shards import PHOTO_SIZE, Clip
from .base import View
from .capture import CaptureSource
from .survey import Renderer, SurveyedScene

PROGRAM = "ns-render"
TRANSFORMS = "dataparser_transforms.json"
LEAST_CORRELATION = 0.4
"""Of the model's pictures with our field's. Below it, the two are not in the same world frame."""
# What nerfstudio assumes was applied to a capture that does not say and has a COLMAP model.
COLMAP_SWAP = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0]]


@dataclass(frozen=True)
class NerfstudioSource(CaptureSource):
    """`path` is the capture that the model was trained on."""

    config: str = ""
    """The model's config.yml."""

    def check(self) -> None:
        if not self._config.is_file():
            raise CamViGError(f"config must name the model's config.yml, not {self.config!r}.")
        self.in_model_world(np.eye(4)[None])
        if not shutil.which(PROGRAM):
            raise CamViGError(f"{PROGRAM} is not on the PATH: add nerfstudio's bin folder to it.")
        if not shutil.which("ffmpeg"):
            raise CamViGError(f"{PROGRAM} needs ffmpeg, which is not on the PATH: install it.")
        super().check()

    def inputs(self) -> list[Path | bytes]:
        weights = sorted(self._config.parent.glob("*/*.ckpt"))
        return [*super().inputs(), self._config, self._config.with_name(TRANSFORMS), *weights]

    @property
    def _config(self) -> Path:
        return Path(self.config).expanduser().resolve()

    def shard(self, scene: SurveyedScene, rng: np.random.Generator, count: int) -> list[Clip]:
        scene = replace(scene, aspects=(1,))  # a camera path has one size, and square pixels
        takes = [self.draw(scene, rng)[0] for _ in range(count)]
        shots = _Shots(scene.renderer)
        filmed = _Filmed(scene.renderer, scene.survey, scene.anchors, shots=shots)
        for take in takes:
            self.shoot(filmed, take)
        shots.repaint(self._render(shots.cameras, shots.focal), self._config)
        return [clip for take in takes if (clip := self.shoot(filmed, take))]

    def in_model_world(self, world_from_camera: np.ndarray) -> np.ndarray:
        """Recentre and rescale the capture's (N, 4, 4) poses as nerfstudio did."""
        file = self._config.with_name(TRANSFORMS)
        with blaming(file):
            saved = read_json(file)
            transform, scale = stack_matrices([saved["transform"]])[0], float(saved["scale"])
        file = self.location / "transforms.json" if self.location.is_dir() else self.location
        if file.suffix == ".json" and file.is_file():
            with blaming(file):
                capture = read_json(file)
                assumed = COLMAP_SWAP if (file.parent / "colmap/sparse/0").exists() else np.eye(4)
                # Both the saved transform and the capture's poses include these, so undo them once.
                applied = stack_matrices([capture.get("applied_transform", assumed)])[0]
                transform = transform @ np.linalg.inv(applied)
                scale /= float(capture.get("applied_scale", 1))
        poses = transform @ world_from_camera
        poses[:, :3, 3] *= scale
        return poses

    def _render(self, cameras: list[np.ndarray], focal: list[float]) -> list[np.ndarray]:
        poses = self.in_model_world(np.array(cameras)) @ FLIP_Y_AND_Z
        frames = [
            {"camera_to_world": pose.flatten().tolist(), "fov": fov, "aspect": 1}
            for pose, fov in zip(poses, fov_of(focal).tolist(), strict=True)
        ]
        size = {"render_width": PHOTO_SIZE, "render_height": PHOTO_SIZE}
        path = {"camera_type": "perspective", **size, "seconds": 1, "camera_path": frames}
        # A config's own paths start from where training ran: outputs/NAME/METHOD/TIME/config.yml.
        home = next((up.parent for up in self._config.parents if up.name == "outputs"), None)
        with tempfile.TemporaryDirectory() as scratch:
            file, pictures = Path(scratch, "camera_path.json"), Path(scratch, "frames")
            file.write_text(json.dumps(path), "utf-8")
            command: list[str | Path] = [PROGRAM, "camera-path", "--load-config", self._config]
            command += ["--camera-path-filename", file, "--output-path", pictures]
            command += ["--output-format", "images", "--image-format", "png"]
            run = subprocess.run(
                command, cwd=home, capture_output=True, text=True, errors="replace"
            )
            if run.returncode:
                cause = _cause(f"{run.stdout}\n{run.stderr}")
                raise CamViGError(f"{PROGRAM} failed on {self._config}: {cause}")
            return [read_photo(pictures / f"{n:05}.png").numpy() for n in range(len(frames))]


def _cause(output: str) -> str:
    """Return the line that names a failed program's exception. Advice often follows that line."""
    output = re.sub(r"\x1b\[[\d;]*m", "", output).strip()
    errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", output, re.MULTILINE)
    line = (errors or output.splitlines() or ["it printed nothing"])[-1].strip()
    if "Weights only load failed" in line:  # nerfstudio 1.1.5 on torch 2.6 or later
        return (
            f"{line.partition('. ')[0]}. Its torch refuses the model's pickle. If you trust the "
            "model, set the environment variable TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1."
        )
    return line[:300]


@dataclass
class _Shots:
    """A renderer that records its pictures, so that the model's can then take their place."""

    renderer: Renderer
    cameras: list[np.ndarray] = field(default_factory=list)
    focal: list[float] = field(default_factory=list)
    views: dict[tuple[bytes, float, int], View] = field(default_factory=dict)

    def __call__(self, cameras: np.ndarray, focal: np.ndarray, size: int) -> Iterator[View]:
        for camera, lens in zip(cameras, focal, strict=True):
            key = camera.tobytes(), float(lens[0]), size
            if key not in self.views:
                (self.views[key],) = self.renderer(camera[None], lens[None], size)
                self.cameras.append(camera)
                self.focal.append(key[1])
            yield self.views[key]

    def repaint(self, pictures: list[np.ndarray], config: Path) -> None:
        correlations = []
        for (key, view), picture in zip(self.views.items(), pictures, strict=True):
            rgb = small_picture(picture, (key[2], key[2])).astype(np.float32) / 255
            ours, theirs = (each - each.mean((0, 1)) for each in (view.rgb, rgb))
            correlations.append(
                np.vdot(ours, theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs) + 1e-9)
            )
            self.views[key] = View(rgb, view.depth)
        if np.mean(correlations) < LEAST_CORRELATION:
            raise CamViGError(f"The renders of {config} do not show the capture from its poses.")


@dataclass(frozen=True)
class _Filmed(SurveyedScene):
    """A scene whose pictures come from `shots`. The probes behind `allows` still use the field."""

    shots: Renderer = field(kw_only=True)

    def render_all(
        self, cameras: np.ndarray, focal: np.ndarray, size: int, times: np.ndarray
    ) -> Iterable[View]:
        return self.shots(cameras, focal, size)
