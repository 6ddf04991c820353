"""A scene seen along a path: a video drawn frame by frame, or whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..camera.pinhole import Cameras
from ..image.raster import blend, shape_of
from ..memory import require_drawing_memory, require_video_memory
from ..progress import CancelCheck, ignore
from ..threads import in_order
from .alpha import alpha_renderer
from .atlas import Sampler
from .drawing import Drawing
from .living.living import Living
from .looks.defocus import defocused
from .looks.draw_plan import DrawPlan
from .looks.filters import filters_for
from .looks.shutter import averaged_subframes
from .renderer import Renderer
from .video import Frame, Video


@dataclass(frozen=True, eq=False)
class Shot:
    """A video whose frames are drawn one by one, as they are iterated over."""

    tokens: Tensor
    native: Tensor
    size: tuple[int, int]
    """The width and height of a whole frame, which in stereo holds both eyes."""
    renderer: Renderer
    cameras: Cameras
    living: Living | None
    view_indices: np.ndarray
    """(frames,) the index of a key view that covers the whole of each frame."""
    plan: DrawPlan
    photo_alpha: Tensor | None
    keeps_alpha: bool
    """Whether frames have alpha. If not, the photo's transparent parts are drawn white."""
    border: tuple[Tensor, Tensor] | None = None
    """The pixels and mask of the photo's plain border, which is laid over each eye's image."""

    def __len__(self) -> int:
        return len(self.view_indices)

    def __iter__(self) -> Iterator[Frame]:
        return self.frames()

    def frames(self, check_cancelled: CancelCheck = ignore) -> Iterator[Frame]:
        """Yield the frames in order. A transparent photo's alpha is drawn in a second pass."""
        alphas: Iterator[Tensor | None] = repeat(None)
        if self.photo_alpha is not None:
            alpha_frames = self._frames(
                alpha_renderer(self.renderer, self.photo_alpha, check_cancelled), check_cancelled
            )
            alphas = (grey.drawn[..., 0].contiguous() for grey in alpha_frames)
        elif self.keeps_alpha:
            alphas = repeat(torch.full(self.size[::-1], 255, dtype=torch.uint8))
        for frame, alpha in zip(self._frames(self.renderer, check_cancelled), alphas, strict=False):
            if alpha is None or self.keeps_alpha:
                yield replace(frame, alpha=alpha)
            else:
                white = frame.drawn | torch.tensor([255, 255, 255, 0], dtype=torch.uint8)
                yield replace(frame, drawn=blend(white, frame.drawn, alpha))

    @property
    def depth(self) -> Tensor:
        return self.first_depth()

    def first_depth(self, check_cancelled: CancelCheck = ignore) -> Tensor:
        """Return the (H, W) disparity that frame 0 is drawn with, normalised to 0..1."""
        eyes = []
        for eye in self.plan.eyes:
            (drawing,) = self.renderer.draw(
                eye[:1],
                self.view_indices[:1],
                self._shape,
                disparity=True,
                check_cancelled=check_cancelled,
            )
            assert drawing.disparity is not None
            eyes.append(drawing.disparity[0])
        low, high = torch.aminmax(disparity := _side_by_side(eyes))
        return ((disparity - low) / (high - low).clamp(min=1e-3)).cpu()

    def collected(self, drawn: Callable[[int, Frame | None], None]) -> Video:
        """Draw all frames into one `Video`.

        `drawn` is called with the number of finished frames and the frame that was just finished.
        It is also called with None for the frame during long steps, and may raise to cancel.
        """
        wanted = self.plan.depth_range is not None, self.keeps_alpha
        require_video_memory(len(self), self.size, sum(wanted))
        if self.renderer.device.type == "cpu":
            photo_pixels = self.renderer.photo[..., 0].numel()
            require_drawing_memory(self.size, photo_pixels, len(self), sum(wanted))
        done = 0

        def check_cancelled() -> None:
            drawn(done, None)

        depth = self.first_depth(check_cancelled)
        # NumPy asks Linux for huge pages, which are several times faster to fill than torch's.
        shape = len(self), *self.size[::-1]
        frames, revealed = np.empty((*shape, 3), np.float32), np.empty(shape, np.float32)
        depths, alphas = (np.empty_like(revealed) if each else None for each in wanted)

        def store(numbered: tuple[int, Frame]) -> Frame:
            number, frame = numbered
            for whole, part in (
                (frames, frame.pixels),
                (revealed, frame.mask),
                (alphas, frame.alpha),
            ):
                if whole is not None and part is not None:
                    np.divide(part.numpy(), np.float32(255), out=whole[number])
            if depths is not None and frame.depth is not None:
                depths[number] = frame.depth.numpy()
            return frame

        # A CPU's cores are busy drawing, but beside a GPU they are free to store frames.
        workers = 1 if self.renderer.sampler.opencv else len(self)
        stored = in_order(store, enumerate(self.frames(check_cancelled)), workers)
        for done, frame in enumerate(stored, 1):
            drawn(done, frame)
        pixels, masks = torch.from_numpy(frames), torch.from_numpy(revealed)
        extras = (None if each is None else torch.from_numpy(each) for each in (depths, alphas))
        return Video(pixels, self.native, masks, depth, self.tokens, *extras)

    @property
    def _shape(self) -> tuple[int, int]:
        """The height and width of one eye's image."""
        return self.size[1], self.size[0] // len(self.plan.eyes)

    def _frames(self, renderer: Renderer, check_cancelled: CancelCheck) -> Iterator[Frame]:
        """Yield whole frames from the colours' renderer or the alpha's."""
        is_photo, eyes = self._equals_photo(), len(self.plan.eyes)
        depth_range = self.plan.depth_range if renderer is self.renderer else None
        skipped = is_photo & (depth_range is None)
        drawings = self._drawings(
            renderer, ~skipped[self.plan.frames], bool(depth_range), check_cancelled
        )
        images = (
            each
            for drawing in drawings
            for each in _to_frames(drawing, depth_range, renderer.sampler)
        )
        border = self.border and (F.pad(self.border[0], (0, 1)), self.border[1])
        for same, skip in zip(is_photo, skipped, strict=True):
            pair = [] if skip else [next(images) for _ in range(eyes)]
            depths = [each.depth for each in pair if each.depth is not None]
            # Use the photo itself where we can, since its layers match it only up to rounding.
            drawn = [F.pad(renderer.photo, (0, 1))] if same else [each.drawn for each in pair]
            if border:
                drawn = [blend(each, *border) for each in drawn]
            yield Frame(_side_by_side(drawn), _side_by_side(depths) if depths else None)

    def _drawings(
        self, renderer: Renderer, subframes: np.ndarray, depth: bool, check_cancelled: CancelCheck
    ) -> Iterator[Drawing]:
        """Yield batches of images, with motion blur and depth of field applied.

        `subframes` is a mask of those to draw. Only a plain plan may leave any out.
        """
        plan, motion, colours = self.plan, None, renderer is self.renderer
        if self.living and colours and subframes.any():
            views, (height, width) = (
                renderer.key_views[: self.view_indices.max() + 1],
                shape_of(renderer.photo),
            )
            motion = self.living.motion(
                views, width / height, plan.times[subframes], check_cancelled
            )
        if not plan.plain:  # looks work in floats, so a batch would take too much memory
            renderer = replace(renderer, cpu_batch=1)
        drawings = renderer.draw(
            plan.cameras[subframes],
            self.view_indices[plan.frames[subframes]],
            self._shape,
            motion,
            disparity=depth or plan.focus is not None,
            soft=True,
            overlay=plan.overlay if colours else plan.overlay and plan.overlay.in_white(),
            check_cancelled=check_cancelled,
        )
        if plan.plain:
            yield from drawings
            return
        filters, done = filters_for(renderer.sampler, srgb=colours), 0
        for drawing in averaged_subframes(drawings, plan.images, filters):
            some = slice(done, done := done + len(drawing.pixels))
            yield (
                defocused(drawing, plan.focus, some, filters, check_cancelled)
                if plan.focus
                else drawing
            )

    def _equals_photo(self) -> np.ndarray:
        """Return a (frames,) mask of the frames that are exactly the photo, and need no drawing."""
        photo, cameras = self.renderer.photo, self.cameras
        rays = cameras.rays_in(self.renderer.camera(0))
        moved = np.hstack([(rays.homography - np.eye(3)).reshape(-1, 9), rays.eye])
        same = (abs(moved).max(1) < 1e-6) & (self.size[::-1] == shape_of(photo))
        same[1:] &= self.living is None
        return same & self.plan.plain


def _to_frames(
    drawing: Drawing, depth_range: tuple[float, float] | None, sampler: Sampler
) -> Iterator[Frame]:
    """Copy a batch to the CPU as frames, with disparity scaled from `depth_range` to 0..1."""
    if depth_range is None or drawing.disparity is None:
        return map(Frame, sampler.fetched(drawing.pixels))
    low, high = depth_range
    depth = drawing.disparity.sub(low).mul_(1 / (high - low)).clamp_(0, 1)
    return map(Frame, sampler.fetched(drawing.pixels), sampler.fetched(depth))


def _side_by_side(eyes: list[Tensor]) -> Tensor:
    return eyes[0] if len(eyes) == 1 else torch.cat(eyes, 1)
