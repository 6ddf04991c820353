"""One canvas for each leg of a path: the photo's, then views that continue the earlier ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..clip import FRAMES, MOST_TRAVEL, SPAN, NativeClip
from ..raster import Shape, centres, ramp, resize, shape_of, shrunk, spread_sideways
from .canvas import Canvas, Layout, Sketch
from .motion import SceneMotion
from .rays import Camera, cameras_of
from .render import FEATHER, Grid, compose, survey
from .route import Leg, keep_clear
from .view import Border, View

Generate = Callable[[Tensor, CameraPath], NativeClip]

DRAFT_SIDE = 256
LATER_SIDE = 1440
"""Later anchors hold little but fill, so they are capped in size to bound memory."""


@dataclass(frozen=True)
class Take:
    """What was generated for a leg."""

    leg: Leg
    views: list[View]
    """Of the clip's frames, with their scene motion."""
    tint: Tensor
    motion: SceneMotion | None


def shoot_takes(
    photo: Tensor,
    nearness: Tensor,
    solved: Tensor,
    legs: list[Leg],
    generate: Generate,
    scene_motion: float,
) -> list[Take]:
    """Later clips start from a small draft of the scene, so the video's size never changes them."""
    aspect, small = photo.shape[1] / photo.shape[0], shrunk(shape_of(photo), DRAFT_SIDE)
    takes: list[Take] = []
    drafts: list[Canvas] = []
    picture, draft_photo = photo, resize(photo, small)
    for leg in legs:
        path = leg.path
        if drafts:
            view = View(leg.camera)
            picture = compose(drafts, drafts[-1], view, Grid.over(small, photo.device)).pixels
            picture = picture.clamp(0, 1)
            path, solved = _in_own_units(path, _nearness_seen(drafts, leg.camera, small)[0])
        clip = generate(picture, path)
        motion = None
        if scene_motion:
            cameras = cameras_of(path.resampled(FRAMES), aspect)
            motion = SceneMotion.of(clip, cameras, solved, scene_motion)
        views = _clip_views(leg, aspect, motion)
        takes.append(Take(leg, views, clip.tint.to(photo), motion))
        if len(takes) < len(legs):
            drafts.append(
                paint_anchor(draft_photo, nearness, takes[-1], views, drafts, joined=True)
            )
    return takes


def paint_anchor(
    photo: Tensor,
    nearness: Tensor,
    take: Take,
    views: list[View],
    earlier: list[Canvas],
    *,
    joined: bool,
) -> Canvas:
    """The canvas that `views` need. One that is `joined` to others gets a rim to fade out on."""
    camera, size = take.leg.camera, shape_of(photo)
    poses = torch.stack([view.camera.pose for view in views])
    if earlier:
        size = shrunk(size, LATER_SIDE)
        nearness = _nearness_seen(earlier, camera, shrunk(size, 96))[0]
    layout = _layout(size, Border(camera, nearness), views, joined=joined)
    wide = camera.framing(*layout.box)
    if earlier:
        # The whole canvas is drawn, not only the frame, so that no place is invented twice.
        nearness, held = _nearness_seen(earlier, wide, shrunk(layout.shape, 384))
        drawing = compose(earlier, earlier[-1], View(wide), Grid.over(layout.shape, photo.device))
        known = ramp(resize(held, layout.shape), 0.5, 0.95)
        sketch = Sketch(
            drawing.pixels.clamp_(0, 1),
            known,
            torch.maximum(drawing.revealed, 1 - known),
            keep_clear(nearness, wide, poses, strict=False),
        )
    else:
        sketch = Sketch.of_photo(photo, nearness, layout)
    x, y, z = (camera.pose.inverse() @ poses)[:, :3, 3].abs().T
    gap = float((torch.hypot(x, y) * wide.focal[0] + 0.7 * z).max())
    return Canvas.paint(sketch, wide, layout.cell, take.views, take.tint, gap)


def canvas_pixels(size: Shape, nearness: Tensor, legs: list[Leg]) -> list[int]:
    """About how large each leg's canvas will be, for a photo of `size`, before any is generated."""
    layouts = (
        _layout(
            shrunk(size, LATER_SIDE) if number else size,
            Border(leg.camera, nearness),
            _clip_views(leg, size[1] / size[0], None)[::SPAN],
            joined=len(legs) > 1,
        )
        for number, leg in enumerate(legs)
    )
    return [math.prod(layout.shape) for layout in layouts]


def _clip_views(leg: Leg, aspect: float, motion: SceneMotion | None) -> list[View]:
    return [
        View(
            replace(camera, pose=leg.camera.pose @ camera.pose),
            warp=motion.back[index] if motion else None,
        )
        for index, camera in enumerate(cameras_of(leg.path.resampled(FRAMES), aspect))
    ]


def _layout(size: Shape, border: Border, views: list[View], *, joined: bool) -> Layout:
    boxes = [border.reach(views[index]) for index in _extremes(views)]
    if joined:
        rim = 2.5 * FEATHER
        boxes = [(a - rim, b - rim, c + rim, d + rim) for a, b, c, d in [*boxes, (0, 0, 1, 1)]]
    return Layout.around(size, boxes)


def _extremes(views: list[View]) -> list[int]:
    """The views that can reach farthest: a sample of all, and the ends of every coordinate."""
    poses = torch.stack([view.camera.pose for view in views])
    focal = torch.tensor([view.camera.focal for view in views])
    numbers = torch.cat([poses.flatten(1), focal], 1)
    spaced = torch.linspace(0, len(views) - 1, FRAMES).long()
    return torch.cat([spaced, numbers.argmin(0), numbers.argmax(0)]).unique().tolist()


def _nearness_seen(canvases: list[Canvas], camera: Camera, shape: Shape) -> tuple[Tensor, Tensor]:
    nearness, held = survey(canvases, View(camera), centres(shape, canvases[0].front.device))
    if held.max() < 0.95:  # after a cut to somewhere else entirely
        return torch.ones_like(held), torch.ones_like(held)
    return spread_sideways(nearness, held > 0.5).clamp(min=0), held


def _in_own_units(path: CameraPath, nearness: Tensor) -> tuple[CameraPath, Tensor]:
    """The model measures travel in its picture's median depth, which changes along the way."""
    median = max(float(nearness.median()), 0.1)
    travel = max(float(path.poses[:, :3, 3].norm(dim=1).max()), 1e-6)
    return path.fitted(min(median, MOST_TRAVEL / travel)), nearness / median
