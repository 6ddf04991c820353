"""`CameraPath`: a camera's pose and lens at each frame of a video."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..errors import CamViGError
from ..io.atomic import replacing
from ..io.outputs import writing
from . import formats
from . import poses as geometry
from .formats.records import WIDESCREEN, Track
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
from .moves import AHEAD, DEFAULT_FOV, EASINGS, Point, trace
from .reframing import Reframing, turns_for

DEFAULT_FRAMES = 49
FITTED_TRAVEL = 0.15


@dataclass(frozen=True, eq=False)
class CameraPath:
    """A rigid pose in OpenCV's axes, and a lens, for each frame.

    Poses may be given in any world. They are stored relative to the first, which is then the
    photo's camera. With a `reframing` they are already relative to the photo's camera, and are
    stored as given.
    """

    poses: Tensor
    """(frames, 4, 4) float32, camera-to-world."""
    fov: Tensor
    """(frames,) float32, horizontal degrees."""
    file_units: bool = False
    """True while distances are in a file's own unit, and not in the photo's median depth."""
    reframing: Reframing | None = None

    def __post_init__(self) -> None:
        poses, fov = (
            torch.as_tensor(part).detach().cpu().double().numpy() for part in (self.poses, self.fov)
        )
        if poses.shape[1:] not in ((3, 4), (4, 4)) or fov.shape not in ((), poses.shape[:1]):
            raise CamViGError(
                f"A path needs [N, 4, 4] poses and N lenses, not {poses.shape} and {fov.shape}."
            )
        check_frames(len(poses))
        poses = geometry.made_rigid(poses)
        if self.reframing is None:
            poses = geometry.relative_to_first(poses)
        elif len(self.shift) != len(poses):
            raise CamViGError(f"{len(poses)} poses need as many shifts, not {len(self.shift)}.")
        else:
            geometry.refuse_frames(np.linalg.det(poses) < 0, "is a mirror image of the photo's")
        fov = np.broadcast_to(fov, len(poses)).astype(np.float32)
        geometry.refuse_frames(
            ~((fov >= MIN_FOV) & (fov <= MAX_FOV)),
            f"has a field of view outside {MIN_FOV:g} to {MAX_FOV:g} degrees",
        )
        object.__setattr__(self, "poses", torch.from_numpy(poses).float())
        object.__setattr__(self, "fov", torch.from_numpy(fov))

    def __len__(self) -> int:
        return len(self.poses)

    @property
    def photo_frame(self) -> int:
        return self.reframing.photo_frame if self.reframing else 0

    @property
    def photo_fov(self) -> float:
        return self.reframing.photo_fov if self.reframing else float(self.fov[0])

    @property
    def aspect(self) -> float | None:
        """The frames' width over their height, or None if it is the photo's."""
        return self.reframing.aspect if self.reframing else None

    @property
    def shift(self) -> np.ndarray:
        """The (frames, 2) lens shift. See `Reframing.shift`."""
        return self.reframing.shift if self.reframing else np.zeros((len(self), 2))

    @classmethod
    def from_arrays(
        cls,
        poses: ArrayLike,
        fov: ArrayLike,
        file_units: bool = False,
        reframing: Reframing | None = None,
    ) -> CameraPath:
        """Make a path of (frames, 4, 4) camera-to-world poses, with one lens or one for each."""
        tensors = (torch.from_numpy(np.array(part, float)) for part in (poses, fov))
        return cls(next(tensors), next(tensors), file_units, reframing)

    def with_frames(
        self,
        poses: np.ndarray,
        fov: np.ndarray,
        shift: np.ndarray | None = None,
        photo_frame: int | None = None,
    ) -> CameraPath:
        """Return a path with other frames, but the same photo's camera, aspect and units."""
        reframing = self.reframing and replace(
            self.reframing,
            shift=self.shift if shift is None else shift,
            photo_frame=self.photo_frame if photo_frame is None else photo_frame,
        )
        return self.from_arrays(poses, fov, self.file_units, reframing)

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return copies of `poses` and `fov` as float64 arrays."""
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
        """Make one of `moves.MOVES`. With no amount, it takes the default one for that lens.

        Orbits and the dolly zoom hold `pivot` still in the picture.
        """
        check_frames(frames)
        check_fov(fov)
        check_choice("easing", easing, EASINGS)
        poses, zoom = trace(name, amount, EASINGS[easing](np.linspace(0, 1, frames)), pivot, fov)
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
        """Read a camera file or a capture's folder, in its own units. See docs/paths.md.

        `fov` is for files that have no lens. `aspect` is the photo's width over its height, for the
        formats whose lens depends on it (.chan and CameraCtrl). `rotation_order` says whether a
        .chan is Nuke's or Blender's. `camera` picks one camera of a rig or of a ReCamMaster file.
        """
        return read_path(source, fov, aspect, rotation_order, camera)[0]

    def save(
        self,
        file: str | Path,
        format: str | None = None,
        *,
        size: tuple[int, int] | None = None,
        fps: float = 24.0,
        rotation_order: str = "ZXY",
    ) -> None:
        """Write one of `formats.SAVE_FORMATS`; by default the first that has the file's ending.

        `size` is the picture's width and height, which other tools need to get the same lens. By
        default it is 720 high, in the path's own shape or 16:9.
        """
        size = size or (round(720 * (self.aspect or WIDESCREEN)), 720)
        check_size(size)
        check_range("The frame rate", fps, 0.01, 1000, "fps")
        format = format or formats.format_for(file)
        check_choice("format", format, formats.SAVE_FORMATS)
        aspect = size[0] / size[1]
        path = self if format == "camvig" else self.cropped(aspect, aspect).unshifted()
        track = Track(*path.arrays(), path.file_units, reframing=path.reframing)
        if format == "cameractrl":
            text = formats.cameractrl.dump(track, aspect)
        elif format == "nerfstudio":
            text = formats.nerfstudio.dump(track, size, fps)
        elif format == "chan":
            text = formats.chan.dump(track, rotation_order, aspect)
        else:
            text = formats.native.dump(track)
        with writing(file), replacing(file) as draft:
            draft.write_bytes(text.encode())

    def resampled(self, frames: int) -> CameraPath:
        """Return the same move in another number of frames, with the same first and last poses."""
        check_frames(frames)
        if frames == len(self):
            return self
        return self.sampled(np.linspace(0, len(self) - 1, frames))

    def sampled(self, at: np.ndarray) -> CameraPath:
        """Return the path at these fractional frame numbers."""
        shift = np.column_stack([np.interp(at, range(len(self)), axis) for axis in self.shift.T])
        nearest = int(abs(at - self.photo_frame).round(6).argmin())
        return self.with_frames(*geometry.sampled_at(*self.arrays(), at), shift, nearest)

    def cut(self, last_frame: int) -> CameraPath:
        """Return frames 0 to `last_frame`, exactly as the whole path would draw them.

        The path is fitted first, because a part that was fitted alone would travel farther.
        """
        if not isinstance(last_frame, Integral) or not 0 <= last_frame < len(self):
            raise CamViGError(
                f"The path has frames 0 to {len(self) - 1}, so it cannot end at {last_frame}.",
                "set {last_frame} to one of them",
            )
        whole = self.fitted()
        poses, fov, shift = (part[: last_frame + 1] for part in (*whole.arrays(), whole.shift))
        return whole.with_frames(poses, fov, shift, min(self.photo_frame, last_frame))

    def zoomed(self, ratio: float) -> CameraPath:
        """Return the same move with every frame's focal length multiplied by `ratio`."""
        poses, fov = self.arrays()
        return self.with_frames(poses, geometry.fov_across(fov, 1 / ratio))

    def with_fov(self, fov: float) -> CameraPath:
        """Return the same move and zoom, for a photo with another lens."""
        check_fov(fov)
        ratio = float(geometry.focal_of(fov) / geometry.focal_of(self.photo_fov))
        own = self.reframing and replace(self.reframing, photo_fov=fov, shift=self.shift / ratio)
        return replace(self.zoomed(ratio), reframing=own)

    def cropped(self, photo_aspect: float, aspect: float) -> CameraPath:
        """Return the path whose frames are the largest centred crops that have `aspect`."""
        check_aspect(photo_aspect)
        check_aspect(aspect)
        path = self.zoomed(max((self.aspect or photo_aspect) / aspect, 1))
        return replace(path, reframing=path.reframing and replace(path.reframing, aspect=aspect))

    def reframed(self) -> CameraPath:
        """Return the same frames with a `reframing`, so that frame 0 may then leave the photo."""
        return replace(self, reframing=self.reframing or Reframing(self.photo_fov, self.shift))

    def simplest(self, photo_aspect: float) -> CameraPath:
        """Return the same frames, less any part of the reframing that this photo does not need."""
        if self.reframing is None or abs((self.aspect or photo_aspect) / photo_aspect - 1) > 1e-6:
            return self
        poses, fov = self.arrays()
        start = np.append(poses[0] - np.eye(4), fov[0] - self.photo_fov)
        plain = not self.photo_frame and abs(np.append(start, self.shift)).max() < 1e-5
        return replace(self, reframing=None if plain else replace(self.reframing, aspect=None))

    def unshifted(self) -> CameraPath:
        """Return the path with a turn in place of its lens shift, for tools that have no shift."""
        if not self.shift.any():
            return self
        poses, fov = self.arrays()
        poses[:, :3, :3] = poses[:, :3, :3] @ turns_for(self.shift)
        return self.with_frames(poses, fov, np.zeros_like(self.shift))

    def from_first_frame(self) -> CameraPath:
        """Return the path relative to its frame 0, for tools that take that frame as the photo."""
        return replace(self.unshifted(), reframing=None) if self.reframing else self

    def fitted(self, strength: float = 1.0) -> CameraPath:
        """Return the path in the photo's median depths, with its travel times `strength`.

        A file's unit means nothing for another picture. If its cameras keep facing one point, that
        point goes to the median depth. Otherwise the farthest camera goes to `FITTED_TRAVEL`.
        """
        check_range("The strength", strength, 0, 100, "strength")
        if not self.file_units and strength == 1:
            return self
        poses, fov = self.arrays()
        reach = np.linalg.norm(poses[:, :3, 3], axis=1).max()
        if self.file_units and reach > 0:
            poses[:, :3, 3] /= geometry.subject_distance(poses) or reach / FITTED_TRAVEL
        poses[:, :3, 3] *= strength
        return self.from_arrays(poses, fov, reframing=self.reframing)


def read_path(
    source: str | Path,
    fov: float = DEFAULT_FOV,
    aspect: float | None = None,
    rotation_order: str | None = None,
    camera: str | int | None = None,
) -> tuple[CameraPath, set[str]]:
    """Return what `CameraPath.load` does, and the settings that had no effect on this file."""
    check_fov(fov)
    if aspect is not None:
        check_aspect(aspect)
    with formats.blaming(source):
        track = formats.read_track(source, rotation_order, camera, aspect)
        poses = geometry.made_rigid(track.world_from_camera)
        poses = geometry.without_false_travel(poses) if track.file_units else poses
        lens = fov if track.fov is None else track.fov
        path = CameraPath.from_arrays(poses, lens, track.file_units, track.reframing)
    unused = {"rotation_order", "camera"} - {*track.settings}
    return path, unused if track.fov is None else unused | {"fov"}
