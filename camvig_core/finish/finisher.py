"""Frames of the photo's own pixels, seen from the path's exact poses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import torch
from torch import Tensor

from ..camera.path import CameraPath
from ..depth_estimate import DepthEstimate
from ..memory import require_drawing_memory
from ..raster import Shape, centres, quantise, resize, sample, scaled, shape_of, shrunk
from ..scene.own_depth import disparity_from
from ..scene.pieces import in_pieces
from .anchors import Generate, Take, canvas_pixels, paint_anchor, shoot_takes
from .canvas import Canvas
from .rays import cameras_of
from .render import Grid, compose
from .route import keep_clear, plan, strain
from .settings import Finish, check_frame_size
from .view import Border, View

NEARNESS_SIDE = 512
MAX_SOLVED_NEARNESS = 8.0


@dataclass(frozen=True)
class Frame:
    pixels: Tensor
    """(H, W, 3) uint8, on the photo's device."""
    revealed: Tensor
    """(H, W) float32, 1 where the photo had no pixels."""


class Finisher:
    """Refuses, and calls `generate`, when it is made. Frames are drawn as they are asked for."""

    def __init__(
        self,
        photo: Tensor,
        path: CameraPath,
        nearness: Tensor,
        generate: Generate,
        settings: Finish = Finish(),  # noqa: B008 (frozen)
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        """`photo` is (H, W, 3) in 0..1, `path` is in photo units, and `nearness` is (h, w), solved
        from generated motion, with median 1. `pulse` is called during long work, and may raise."""
        height, width = shape_of(photo)
        self.size = settings.size or (width, height)
        check_frame_size(self.size)
        self._photo = photo = photo.detach()
        self._cameras = cameras_of(path, width / height)
        legs = plan(path, width / height)

        solved = nearness.detach().to(photo).nan_to_num(1.0).clamp(0, MAX_SOLVED_NEARNESS)
        working = shrunk((height, width), NEARNESS_SIDE)
        if settings.depth is None:
            self._solved = in_pieces(DepthEstimate(solved), resize(photo, working))
        else:
            self._solved = disparity_from(settings.depth, solved, working)
        self._nearness = keep_clear(self._solved, self._cameras[0], path.poses, strict=True)
        self._canvas_pixels = cache(partial(canvas_pixels, nearness=self._nearness, legs=legs))

        focal = torch.tensor([camera.focal[0] for camera in self._cameras])
        strains = torch.stack([strain(leg.camera, path.poses, focal) for leg in legs])
        self._homes: list[int] = strains.clamp(min=1.02).argmin(0).tolist()

        self._scale = max(self.size[0] / width, self.size[1] / height)
        self._window = self.size[0] / width / self._scale, self.size[1] / height / self._scale
        self._takes: list[Take] = []
        self._zoom = 1.0
        if settings.crop:  # before any clip is generated, since it may be refused
            self._crop(pulse)
        self.require_memory(kept_frames=0)
        self._takes = shoot_takes(
            photo, self._nearness, solved, legs, generate, settings.scene_motion
        )
        if settings.crop and settings.scene_motion:
            self._crop(pulse)

    def __len__(self) -> int:
        return len(self._cameras)

    def require_memory(self, kept_frames: int) -> None:
        """On the CPU only: a GPU that runs out raises an error, and kills nothing."""
        if self._photo.device.type == "cpu":
            require_drawing_memory(self.size, self._canvas_pixels(self._working_shape), kept_frames)

    @cached_property
    def depth(self) -> Tensor:
        """(H, W) nearness of frame 0, from 0 at the farthest point to 1 at the nearest."""
        low, high = torch.aminmax(self._solved)
        relative = (self._solved - low) / (high - low).clamp(min=1e-3)
        points = self._view(0).rays(centres(self.size[::-1], relative.device), self._cameras[0]).far
        return sample(relative, points).clamp_(0, 1)

    def __iter__(self) -> Iterator[Frame]:
        grid = Grid.over(self.size[::-1], self._photo.device)
        for index, home in enumerate(self._homes):
            view = self._view(index)
            if self._is_the_photo(view):
                yield Frame(quantise(self._photo), torch.zeros_like(self._photo[..., 0]))
            else:
                drawing = compose(self._canvases, self._canvases[home], view, grid)
                yield Frame(quantise(drawing.pixels), drawing.revealed)

    @property
    def _working_shape(self) -> Shape:
        return scaled(shape_of(self._photo), min(1, self._scale * self._zoom))

    @cached_property
    def _canvases(self) -> list[Canvas]:
        photo, canvases = resize(self._photo, self._working_shape), list[Canvas]()
        for number, take in enumerate(self._takes):
            views = [self._view(index) for index, home in enumerate(self._homes) if home == number]
            joined = len(self._takes) > 1
            views += take.views if joined else []
            canvases.append(
                paint_anchor(photo, self._nearness, take, views, canvases, joined=joined)
            )
        return canvases

    def _crop(self, pulse: Callable[[], None]) -> None:
        border, zoom, self._zoom = Border(self._cameras[0], self._nearness), 1.0, 1.0
        for index in reversed(range(len(self))):
            pulse()
            zoom = border.zoom_to_fit(self._view(index), zoom)
        self._zoom = zoom

    def _view(self, index: int) -> View:
        time, warps = index / max(1, len(self) - 1), []
        for take in self._takes:
            progress = (time - take.leg.start) / max(take.leg.end - take.leg.start, 1e-6)
            # A finished clip's motion dies away while the next one's builds up.
            if take.motion and 0 < progress < 2:
                warps.append(take.motion.at(min(progress, 1)) * min(1, 2 - progress))
        warp = torch.stack(warps).sum(0) if warps else None
        return View(self._cameras[index], self._window, warp).zoomed(self._zoom)

    def _is_the_photo(self, view: View) -> bool:
        return (
            self.size[::-1] == shape_of(self._photo)
            and self._zoom == 1
            and view.warp is None
            and view.camera.focal == self._cameras[0].focal
            and torch.allclose(view.camera.pose, torch.eye(4), rtol=0, atol=1e-6)
        )
