"""Renders a scene along a camera move into a clip, with the exact flow of every pixel."""

import cv2
import numpy as np
import torch
from torch import Tensor

from camvig_core.camera.projection import camera_flow
from camvig_core.clip import FRAMES, SIZE, SPAN

from ..scenes.base import Scene, Start, View
from .paths import Moves, random_move
from .shards import KEY_SIZE, PHOTO_SIZE, Clip

SKY_DISPARITY = 0.08
"""The least disparity that is stored, where the median is 1."""
NEAR_DISPARITY_LIMIT = 2.8
"""The largest disparity of a picture's nearest 2%, where the median is 1."""
_SAMPLE_STEP = 3
"""Quantiles are taken over every third row and column, since sorting is slow."""


def render_clip(
    scene: Scene,
    rng: np.random.Generator,
    *,
    whole: bool = False,
    moves: Moves = "any",
    photo_size: int = PHOTO_SIZE,
) -> Clip | None:
    """Render a random move from a random start, or return None if the scene rejects them.

    `whole` renders all 17 frames, which the paper's tokenizer needs, and not just the key frames.
    The photo is rendered at `photo_size`, then resized.
    """
    return render_move(
        scene, scene.start(rng), *random_move(rng, moves), whole=whole, photo_size=photo_size
    )


def render_move(
    scene: Scene,
    start: Start,
    poses: np.ndarray,
    zoom: np.ndarray,
    *,
    whole: bool = False,
    photo_size: int = PHOTO_SIZE,
) -> Clip | None:
    """Render a given move, or return None if the scene rejects it.

    `poses` are (17, 4, 4), relative to the start and in units of its median depth.
    """
    if not scene.allows(np.stack([start.world_from_camera] * 2)):
        return None
    first = scene.render(start.world_from_camera, start.focal, KEY_SIZE)
    inverse = 1 / first.depth.clip(1e-6)
    if not inverse.any():
        return None
    offset = float(_range_offset(torch.from_numpy(inverse)))
    unit = 1 / np.median(inverse + offset)
    travelled = poses.copy()
    travelled[:, :3, 3] *= unit
    cameras, focal = start.world_from_camera @ travelled, zoom[:, None] * start.focal
    if not scene.allows(cameras):
        return None

    shown, size = (np.arange(FRAMES), SIZE) if whole else (np.arange(SPAN, FRAMES, SPAN), KEY_SIZE)
    views = [] if whole else [first]
    views += scene.render_all(cameras[shown], focal[shown], size, shown / (FRAMES - 1))
    photo = scene.render(start.world_from_camera, start.focal, photo_size)
    disparity = (_resized(1 / photo.depth.clip(1e-6)) + offset) * unit
    # An offset disparity no longer matches the rendered motion, so such a clip keeps no camera.
    controlled = first.velocity is None and not offset
    return Clip(
        photo=_bytes(_resized(photo.rgb)),
        frames=torch.stack([_bytes(view.rgb) for view in views]),
        flow=_flow(first, start, _floats(travelled[::SPAN]), _floats(focal[::SPAN])),
        nearness=_floats(disparity).clamp(SKY_DISPARITY, 2 * NEAR_DISPARITY_LIMIT),
        poses=_floats(poses) if controlled else None,
        focal=_floats(focal) if controlled else None,
    )


def in_target_range(inverse_depth: Tensor) -> Tensor:
    """Turn (..., H, W) inverse depth into the depth network's target, which has a median of 1."""
    sample = inverse_depth[..., ::_SAMPLE_STEP, ::_SAMPLE_STEP]
    offset = _range_offset(sample)
    median = sample.flatten(-2).quantile(0.5, -1)[..., None, None] + offset
    return ((inverse_depth + offset) / median).clamp(SKY_DISPARITY, 2 * NEAR_DISPARITY_LIMIT)


def _range_offset(inverse_depth: Tensor) -> Tensor:
    """Return the (..., 1, 1) constant to add to each map to bring its range within the limit.

    A foreground before a distant view would otherwise race out of the picture. Adding a constant
    keeps planes flat.
    """
    values = inverse_depth.flatten(-2)
    middle, near = (values.quantile(share, -1) for share in (0.5, 0.98))
    near = near.maximum(1e-3 * values.amax(-1))
    offset = (near - NEAR_DISPARITY_LIMIT * middle) / (NEAR_DISPARITY_LIMIT - 1)
    return offset.clamp(min=0)[..., None, None]


def _flow(first: View, start: Start, poses: Tensor, focal: Tensor) -> Tensor:
    disparity = _floats(1 / first.depth.clip(1e-6))
    flow = camera_flow(disparity, poses, focal)
    if first.velocity is None:
        return flow.clamp(-4, 4)
    # In a moving object's own frame, the camera moves the other way.
    velocities = first.velocity @ start.world_from_camera[:3, :3]
    for velocity in np.unique(velocities[velocities.any(2)], axis=0):
        relative = poses.clone()
        relative[:, :3, 3] -= torch.linspace(0, 1, len(poses))[:, None] * _floats(velocity)
        moving = torch.from_numpy((velocities == velocity).all(2, keepdims=True))
        flow = torch.where(moving, camera_flow(disparity, relative, focal), flow)
    return flow.clamp(-4, 4)


def _resized(image: np.ndarray) -> np.ndarray:
    method = cv2.INTER_AREA if len(image) > PHOTO_SIZE else cv2.INTER_LINEAR
    return cv2.resize(image, (PHOTO_SIZE, PHOTO_SIZE), interpolation=method)


def _floats(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)


def _bytes(rgb: np.ndarray) -> Tensor:
    return (_floats(rgb).clamp(0, 1) * 255).round().byte()
