"""A camera's poses and lens over time."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..atomic import replacing
from ..errors import CamViGError
from . import formats
from . import poses as geometry
from .limits import (
    MAX_FOV,
    MIN_FOV,
    check_aspect,
    check_choice,
    check_fov,
    check_frames,
    check_range,
    check_size,
)
from .moves import AHEAD, EASINGS, Point, trace

DEFAULT_FOV = 55.0
DEFAULT_FRAMES = 49
FITTED_TRAVEL = 0.15


@dataclass(frozen=True, eq=False)
class CameraPath:
    """Rigid poses in OpenCV's axes. Whatever world they come in, they are stored relative to the
    first, which is the photo's own camera."""

    poses: Tensor
    """(frames, 4, 4) float32, camera-to-world."""
    fov: Tensor
    """(frames,) float32, horizontal degrees."""
    file_units: bool = False
    """Whether distances are still a file's own, not yet in units of the photo's median depth."""

    def __post_init__(self) -> None:
        poses, fov = (
            torch.as_tensor(part).detach().cpu().double().numpy() for part in (self.poses, self.fov)
        )
        if poses.shape[1:] not in ((3, 4), (4, 4)) or fov.shape not in ((), poses.shape[:1]):
            raise CamViGError(
                f"A path needs [N, 4, 4] poses and N lenses, not {poses.shape} and {fov.shape}."
            )
        check_frames(len(poses))
        poses = geometry.relative_to_first(geometry.made_rigid(poses))
        fov = np.broadcast_to(fov, len(poses)).astype(np.float32)
        geometry.refuse_frames(
            ~((fov >= MIN_FOV) & (fov <= MAX_FOV)),
            f"has a field of view outside {MIN_FOV:g} to {MAX_FOV:g} degrees",
        )
        object.__setattr__(self, "poses", torch.from_numpy(poses).float())
        object.__setattr__(self, "fov", torch.from_numpy(fov))

    def __len__(self) -> int:
        return len(self.poses)

    @classmethod
    def from_arrays(cls, poses: ArrayLike, fov: ArrayLike, file_units: bool = False) -> CameraPath:
        """From (frames, 4, 4) camera-to-world poses in any world, and one lens or one a frame."""
        tensors = (torch.from_numpy(np.array(part, float)) for part in (poses, fov))
        return cls(next(tensors), next(tensors), file_units)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Copies of `poses` and `fov` in float64."""
        return self.poses.double().numpy(), self.fov.double().numpy()

    @classmethod
    def move(
        cls,
        name: str,
        amount: float | None = None,
        frames: int = DEFAULT_FRAMES,
        fov: float = DEFAULT_FOV,
        easing: str = "linear",
        pivot: Point = AHEAD,
    ) -> CameraPath:
        """One of `moves.MOVES`; without an amount, the one that suits it.

        Orbits and the dolly zoom hold `pivot` still in the picture.
        """
        check_frames(frames)
        check_fov(fov)
        check_choice("easing", easing, EASINGS)
        poses, zoom = trace(name, amount, EASINGS[easing](np.linspace(0, 1, frames)), pivot)
        return cls.from_arrays(poses, geometry.fov_of(geometry.focal_of(fov) * zoom))

    @classmethod
    def load(
        cls,
        source: str | Path,
        *,
        fov: float = DEFAULT_FOV,
        aspect: float | None = None,
        rotation_order: str | None = None,
        camera: str | int | None = None,
    ) -> CameraPath:
        """Any camera file of docs/paths.md, or a capture's folder, in the file's own units.

        `fov` serves files that have no lens. `aspect` is the photo's width over height, for the
        formats whose lens depends on it (.chan and CameraCtrl). `rotation_order` says whether a
        .chan is Nuke's or Blender's, and `camera` picks one of ReCamMaster's.
        """
        return read_path(source, fov, aspect, rotation_order, camera)[0]

    def save(
        self,
        file: str | Path,
        format: str | None = None,
        *,
        size: tuple[int, int] = (1280, 720),
        fps: float = 24.0,
        rotation_order: str = "ZXY",
    ) -> None:
        """Write one of `formats.SAVE_FORMATS`; by default the first that has the file's ending.

        `size` is the picture's width and height, which other tools need to get the same lens.
        """
        check_size(size)
        check_range("The frame rate", fps, 0.01, 1000)
        format = format or formats.format_for(file)
        check_choice("format", format, formats.SAVE_FORMATS)
        poses, fov = self.arrays()
        if format == "cameractrl":
            text = formats.cameractrl.dump(poses, fov, self.file_units, size[0] / size[1])
        elif format == "nerfstudio":
            text = formats.nerfstudio.dump(poses, fov, self.file_units, size, fps)
        elif format == "chan":
            text = formats.chan.dump(poses, fov, self.file_units, rotation_order, size[0] / size[1])
        else:
            text = formats.native.dump(poses, fov, self.file_units)
        try:
            with replacing(file) as draft:
                draft.write_bytes(text.encode())
        except OSError as error:
            raise CamViGError(f"Cannot write {Path(file).name}: {error.strerror}.") from error

    def resampled(self, frames: int) -> CameraPath:
        """The same move, from the same first pose to the same last, in another number of frames."""
        check_frames(frames)
        if frames == len(self):
            return self
        at = np.linspace(0, len(self) - 1, frames)
        return self.from_arrays(*geometry.sampled_at(*self.arrays(), at), self.file_units)

    def cut(self, last_frame: int) -> CameraPath:
        """Frames 0 to `last_frame`, just as the whole path would draw them.

        So it is fitted first: a part that was fitted alone would travel farther.
        """
        if not isinstance(last_frame, Integral) or not 0 <= last_frame < len(self):
            raise CamViGError(
                f"The path has frames 0 to {len(self) - 1}, so it cannot end at {last_frame}.",
                "set {last_frame} to one of them",
            )
        whole = self.fitted()
        return CameraPath(whole.poses[: last_frame + 1], whole.fov[: last_frame + 1])

    def zoomed(self, ratio: float) -> CameraPath:
        """The same move with every focal length multiplied by `ratio`."""
        poses, fov = self.arrays()
        return self.from_arrays(poses, geometry.fov_across(fov, 1 / ratio), self.file_units)

    def with_fov(self, fov: float) -> CameraPath:
        """The same move and zoom, starting from another lens."""
        check_fov(fov)
        return self.zoomed(float(geometry.focal_of(fov) / geometry.focal_of(float(self.fov[0]))))

    def cropped(self, photo_aspect: float, aspect: float) -> CameraPath:
        """With the lens of a video of `aspect` that shows as much of the photo's middle as fits."""
        check_aspect(photo_aspect)
        check_aspect(aspect)
        return self.zoomed(max(photo_aspect / aspect, 1))

    def fitted(self, strength: float = 1.0) -> CameraPath:
        """The path in units of the photo's median depth, with its travel times `strength`.

        A file's unit means nothing for another picture. If its cameras keep facing one point, that
        point goes to the median depth; otherwise the farthest camera goes to `FITTED_TRAVEL`.
        """
        check_range("The strength", strength, 0, 100)
        if not self.file_units and strength == 1:
            return self
        poses, fov = self.arrays()
        reach = np.linalg.norm(poses[:, :3, 3], axis=1).max()
        if self.file_units and reach > 0:
            poses[:, :3, 3] /= geometry.subject_distance(poses) or reach / FITTED_TRAVEL
        poses[:, :3, 3] *= strength
        return self.from_arrays(poses, fov)


def read_path(
    source: str | Path,
    fov: float = DEFAULT_FOV,
    aspect: float | None = None,
    rotation_order: str | None = None,
    camera: str | int | None = None,
) -> tuple[CameraPath, set[str]]:
    """What `CameraPath.load` gives, and the names of the settings that this file has no use for."""
    check_fov(fov)
    if aspect is not None:
        check_aspect(aspect)
    with formats.blaming(source):
        track = formats.read_track(source, rotation_order, camera, aspect)
        poses = geometry.made_rigid(track.world_from_camera)
        poses = geometry.steadied(poses) if track.file_units else poses
        lens = fov if track.fov is None else track.fov
        path = CameraPath.from_arrays(poses, lens, track.file_units)
    idle = {"rotation_order", "camera"} - {*track.settings}
    return path, idle if track.fov is None else idle | {"fov"}
