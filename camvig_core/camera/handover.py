"""Converting paths and frames to the inputs of other video models, such as Wan and CameraCtrl."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from ..errors import CamViGError
from ..image.raster import pixel_centres
from ..io.photo import to_tensor
from ..memory import free_bytes, require_video_memory
from ..progress import Progress, ignore
from . import formats
from .formats import cameractrl
from .formats.records import WIDESCREEN
from .limits import check_aspect, check_frames, check_range, check_size
from .path import CameraPath
from .projection import focal_lengths, rays_through

WAN_GROUP = 4  # video frames in one of Wan's latent frames
WAN_STEP = 16  # Wan's sides are multiples of this
STOCK_FOCAL = 0.5  # ComfyUI's own camera node has this fx over width, and this fy over height
MAX_EMBEDDING_BYTES = 16 << 30
GREY = (0.5, 0.5, 0.5)


def wan_length(frames: int) -> int:
    """Return the shortest length of the form 4k + 1 that holds `frames`."""
    check_frames(frames)
    return frames + (1 - frames) % WAN_GROUP


def wan_camera_embedding(
    path: CameraPath,
    width: int,
    height: int,
    frames: int | None = None,
    scale: float = 1.0,
    stock_lens: bool = False,
    progress: Progress = ignore,
) -> Tensor:
    """Return a WAN_CAMERA_EMBEDDING: Plücker rays of shape (1, 24, (T + 3) / 4, height, width).

    The path is resampled to T = `wan_length(frames)`, and its travel is multiplied by `scale`.
    `stock_lens` starts from the default lens of ComfyUI's own node, whose pixels are not square.
    """
    check_size((width, height))
    path = _for_wan(path, frames, scale)
    shape = (1, 6, WAN_GROUP, (len(path) + 3) // WAN_GROUP, height, width)
    size, room = 4 * int(np.prod(shape, dtype=float)), min(MAX_EMBEDDING_BYTES, free_bytes())
    if size > room:
        raise CamViGError(
            f"That camera embedding would take {size / 2**30:.1f} GB, and there is room for "
            f"{room / 2**30:.1f}.",
            "ask for fewer frames",
            "lower {width} and {height}",
        )
    aspect = width / height
    focal = focal_lengths(path.fov, aspect)
    if stock_lens:
        crop = torch.tensor([WIDESCREEN / aspect, aspect / WIDESCREEN]).clamp(min=1)
        focal = STOCK_FOCAL * crop * focal / focal[0]

    embedding = torch.empty(shape)
    pixels = pixel_centres(height, width)
    for slot in range(len(path) + 3):
        progress(slot, len(path) + 3)
        frame = max(slot - 3, 0)  # frame 0 fills the whole first group
        rays = torch.nn.functional.normalize(rays_through(pixels, focal[frame]), dim=-1)
        directions = rays @ path.poses[frame, :3, :3].T
        moments = torch.linalg.cross(path.poses[frame, None, None, :3, 3], directions)
        plucker = torch.cat([moments, directions], -1).permute(2, 0, 1)
        embedding[0, :, slot % WAN_GROUP, slot // WAN_GROUP] = plucker
    return embedding.flatten(1, 2)


def to_cameractrl_poses(
    path: CameraPath,
    aspect: float = WIDESCREEN,
    frames: int | None = None,
    scale: float = 1.0,
    stock_lens: bool = False,
) -> list[list[float]]:
    """Return CAMERACTRL_POSES for a video of `aspect`. The other settings are as for Wan's rays."""
    check_aspect(aspect)
    rows = cameractrl.to_rows(*_for_wan(path, frames, scale).arrays(), aspect)
    if stock_lens:
        rows[:, 1:3] *= STOCK_FOCAL / rows[0, 1:3]
    return rows.tolist()


def from_cameractrl_poses(
    rows: Sequence[Sequence[float]], aspect: float | None = None
) -> CameraPath:
    """Return the path that CAMERACTRL_POSES describe, in their own units."""
    if aspect is not None:
        check_aspect(aspect)
    with formats.blaming("the CameraCtrl poses"):
        check_frames(len(rows))
        if any(len(row) != cameractrl.COLUMNS for row in rows):
            raise CamViGError(f"Each row must have {cameractrl.COLUMNS} numbers.")
        track = cameractrl.parse(np.array(rows, float), aspect)
        return CameraPath.from_arrays(track.world_from_camera, np.asarray(track.fov), True)


def masked_frames(
    frames: Tensor,
    revealed: Tensor,
    grow: int = 4,
    for_vace: bool = True,
    depth_frames: Tensor | None = None,
    progress: Progress = ignore,
    colour: tuple[float, float, float] = GREY,
) -> tuple[Tensor, Tensor]:
    """Return frames with their revealed areas in `colour`, and a mask in which 1 means generate.

    `revealed` is one mask or one a frame, of any size. It grows by `grow` pixels, to cover seams.
    For VACE, the sides become multiples of 16 and the last frame is held until there are 4k + 1.
    `depth_frames`, a picture for each frame, take the colour's place, to show the holes' shape.
    """
    if depth_frames is not None and len(depth_frames) != len(frames):
        raise CamViGError(f"There are {len(depth_frames)} depth frames for {len(frames)} frames.")
    revealed = revealed[None] if revealed.ndim == 2 else revealed
    shaped = frames.ndim == 4 and revealed.ndim == 3 and frames.numel() and revealed.numel()
    if not shaped or len(revealed) not in (1, len(frames)):
        raise CamViGError(
            f"Frames {list(frames.shape)} and their mask {list(revealed.shape)} do not match: "
            "give one mask, or one for each frame."
        )
    check_range("The mask's growth, in pixels,", grow, 0, 256)
    count, height, width = frames.shape[:3]
    if for_vace:
        count = wan_length(count)
        height, width = (max(round(side / WAN_STEP), 1) * WAN_STEP for side in (height, width))
    require_video_memory(count, (width, height))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * grow + 1, 2 * grow + 1))
    control, mask = torch.empty(count, height, width, 3), torch.empty(count, height, width)
    for index in range(count):
        progress(index, count)
        frame, marked = (part[min(index, len(part) - 1)] for part in (frames, revealed))
        picture, holes = (
            cv2.resize(part.cpu().numpy(), (width, height))
            for part in (to_tensor(frame), marked.float())
        )
        mask[index] = torch.from_numpy(cv2.dilate((holes > 0.25).astype(np.uint8), disc))
        blank = torch.tensor(colour)
        if depth_frames is not None:
            depth = to_tensor(depth_frames[min(index, len(frames) - 1)]).cpu()
            blank = torch.from_numpy(cv2.resize(depth.numpy(), (width, height)))
        control[index] = torch.from_numpy(picture).where(mask[index, ..., None] == 0, blank)
    return control, mask


def _for_wan(path: CameraPath, frames: int | None, scale: float) -> CameraPath:
    """Resample and scale a path for Wan.

    We do not fit it to the photo, because a file made for such a model is in that model's units.
    """
    check_range("The travel scale", scale, 0, 1000)
    path = path.resampled(wan_length(len(path) if frames is None else frames))
    poses, fov = path.from_first_frame().arrays()
    poses[:, :3, 3] *= scale
    return CameraPath.from_arrays(poses, fov)
