"""A still preview of a path: its sketch in 3D, and what the camera sees along the way."""

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.canvas import FAINT_INK, Canvas
from .formats.records import WIDESCREEN
from .moves import AHEAD, Point
from .path import CameraPath
from .pivot import seen_along
from .projection import focal_lengths, rays_through
from .sketch import BACKGROUND, END, FLOOR, MARKER, START, Sketch, mix, sketch

SIZE = (960, 540)
_STAGE = (620, 490)
_VIEW = (300, 204)
_SCREEN = "#0b0c10"


def preview(
    path: CameraPath, aspect: float = WIDESCREEN, pivot: Point = AHEAD, photo: Tensor | None = None
) -> Tensor:
    """Draw a preview, as (540, 960, 3) in 0..1.

    Its two views show the pivot as a marker, and the photo as a flat card at the pivot's depth. An
    (H, W, 3) `photo` also sets the aspect.
    """
    aspect = aspect if photo is None else photo.shape[1] / photo.shape[0]
    path = path.fitted()
    drawing = sketch(path, aspect, pivot)
    canvas = Canvas(SIZE, BACKGROUND)
    canvas.paste(_stage(drawing))
    canvas.text((24, SIZE[1] - 26), drawing.caption, size=15)

    # A loop ends where it began, so the second view is of the frame that differs most.
    change = (path.poses - path.poses[0]).norm(dim=(1, 2)) + (path.fov / path.fov[0]).log().abs()
    change += torch.from_numpy(path.shift - path.shift[0]).norm(dim=1)
    farthest = len(path) - 1 - int(change.flip(0).argmax())
    for row, frame in enumerate((0, farthest)):
        view = _view(path, frame, aspect, pivot, photo)
        top = 44 + row * (_VIEW[1] + 48)
        left = _STAGE[0] + 16 + (_VIEW[0] - view.size[0]) // 2
        top += (_VIEW[1] - view.size[1]) // 2
        canvas.paste(view, (left, top))
        canvas.text((left, top - 13), f"frame {frame}", FAINT_INK)
    return canvas.tensor()


def _stage(drawing: Sketch) -> Canvas:
    canvas = Canvas(_STAGE, BACKGROUND)
    flat = [drawing.projected(np.array(line.points)) for line in drawing.lines]
    framed = np.concatenate(flat)
    framed = framed[np.linalg.norm(framed, axis=1) < 1.5]
    scale = 0.92 * (_STAGE / np.ptp(framed, axis=0)).min()
    middle = (framed.min(0) + framed.max(0)) / 2
    for line, points in zip(drawing.lines, flat, strict=True):
        canvas.line((points - middle) * scale + np.divide(_STAGE, 2), line.colour, line.width)
    return canvas


def _view(
    path: CameraPath, frame: int, aspect: float, pivot: Point, photo: Tensor | None
) -> Canvas:
    shape = path.aspect or aspect
    height = min(_VIEW[1], _VIEW[0] / shape)
    size = max(round(height * shape), 2), max(round(height), 2)
    canvas = Canvas(size, _SCREEN)
    camera = path.sampled(np.array([0, frame]))

    ticks = torch.linspace(0, 1, 7)
    grid = torch.cartesian_prod(ticks, ticks)
    card = rays_through(grid, focal_lengths(torch.tensor(path.photo_fov), aspect)) * pivot[2]
    seen = seen_along(camera, card, aspect)[1].numpy().reshape(7, 7, 2) * size
    if photo is not None and np.isfinite(seen).all():
        canvas.paste(_warped(photo, seen[::6, ::6].reshape(4, 2), size))
    else:
        for line in (*seen, *seen.swapaxes(0, 1)):
            canvas.line(line, FLOOR)
    for edge in (seen[0], seen[-1], seen[:, 0], seen[:, -1]):
        canvas.line(edge, mix(START, END, frame / max(len(path) - 1, 1)), 2)

    trail = seen_along(path, torch.tensor([pivot]).float(), aspect)[: frame + 1, 0].numpy() * size
    canvas.line(trail[:: 1 + frame // 500], mix(_SCREEN, MARKER, 0.6), 1.5)
    canvas.dot(trail[-1], 4, MARKER)
    return canvas


def _warped(photo: Tensor, corners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Warp the photo so that its corners are at `corners`: top and bottom left, then right."""
    small = cv2.resize(photo[..., :3].float().cpu().numpy(), size, interpolation=cv2.INTER_AREA)
    own = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size
    source, target = (np.asarray(at - 0.5, np.float32) for at in (own, corners))
    warp = cv2.getPerspectiveTransform(source, target)
    pixels = (small.clip(0, 1) * 255).round().astype(np.uint8)
    return cv2.warpPerspective(pixels, warp, size, borderValue=tuple(bytes.fromhex(_SCREEN[1:])))
