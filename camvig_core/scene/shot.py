"""A scene seen along a path: a video drawn frame by frame, or whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
import torch
from torch import Tensor

from ..memory import require_drawing_memory, require_video_memory
from ..progress import Pulse, unheard
from ..raster import shape_of
from ..render.drawing import Drawing
from ..render.renderer import Renderer
from .framing import Framing


@dataclass(frozen=True)
class Video:
    frames: Tensor
    """(T, H, W, 3) in 0..1."""
    native: Tensor
    """(17, 128, 128, 3) straight from the detokenizer."""
    revealed: Tensor
    """(T, H, W) 1 where the photo had no pixels."""
    depth: Tensor
    """(H, W) in 0..1; near is bright."""
    tokens: Tensor
    """(5, 16, 16)"""


@dataclass(frozen=True)
class Frame:
    drawn: Tensor
    """(H, W, 4) uint8 on the CPU, as the renderer gives it."""

    @cached_property
    def pixels(self) -> Tensor:
        """(H, W, 3) uint8."""
        return torch.from_numpy(cv2.cvtColor(self.drawn.numpy(), cv2.COLOR_RGBA2RGB))

    @property
    def revealed(self) -> Tensor:
        """(H, W) 1 where the photo had no pixels."""
        return self.drawn[..., 3] / 255


@dataclass(frozen=True, eq=False)
class Shot:
    """Frames that are drawn as they are asked for."""

    tokens: Tensor
    native: Tensor
    size: tuple[int, int]
    renderer: Renderer
    framing: Framing
    homes: np.ndarray

    def __len__(self) -> int:
        return len(self.homes)

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, pulse: Pulse = unheard) -> Iterator[Frame]:
        is_photo = self._is_the_photo()
        drawn = (each for batch in self._draw(~is_photo, pulse) for each in batch.pixels.cpu())
        for same in is_photo:
            if same:  # bit for bit, which layers would be only to rounding
                yield Frame(torch.nn.functional.pad(self.renderer.photo, (0, 1)))
            else:
                yield Frame(next(drawn))

    @property
    def depth(self) -> Tensor:
        return self.first_depth()

    def first_depth(self, pulse: Pulse = unheard) -> Tensor:
        """(H, W) the disparity that frame 0 is drawn with, from 0 at its least to 1 at its most."""
        (drawing,) = self._draw(np.arange(1), pulse, disparity=True)
        assert drawing.disparity is not None
        low, high = torch.aminmax(drawing.disparity)
        return ((drawing.disparity[0] - low) / (high - low).clamp(min=1e-3)).cpu()

    def collected(self, drawn: Callable[[int, Frame | None], None]) -> Video:
        """`drawn` is told how many frames are done, and the latest one just after it is."""
        require_video_memory(len(self), self.size)
        if self.renderer.device.type == "cpu":
            require_drawing_memory(self.size, self.renderer.photo[..., 0].numel(), len(self))
        done = 0

        def pulse() -> None:
            drawn(done, None)

        depth = self.first_depth(pulse)
        revealed = torch.empty(len(self), *self.size[::-1])
        frames = torch.empty(*revealed.shape, 3)
        for done, frame in enumerate(self.frames(pulse), 1):
            frames[done - 1].copy_(frame.pixels).div_(255)
            revealed[done - 1].copy_(frame.drawn[..., 3]).div_(255)
            drawn(done, frame)
        return Video(frames, self.native, revealed, depth, self.tokens)

    def _draw(self, which: np.ndarray, pulse: Pulse, disparity: bool = False) -> Iterator[Drawing]:
        cameras, motion = self.framing.cameras[which], self.framing.motion
        motion = motion and replace(motion, times=motion.times[torch.from_numpy(which)])
        return self.renderer.draw(
            cameras, self.homes[which], self.size[::-1], motion, disparity=disparity, pulse=pulse
        )

    def _is_the_photo(self) -> np.ndarray:
        photo, cameras = self.renderer.photo, self.framing.cameras
        rays = cameras.rays_in(self.renderer.camera(0))
        moved = np.hstack([(rays.homography - np.eye(3)).reshape(-1, 9), rays.eye])
        same = (abs(moved).max(1) < 1e-6) & (self.size[::-1] == shape_of(photo))
        same[1:] &= self.framing.motion is None
        return same
