"""A look, worked out for one scene and path: what each frame is drawn with."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from ...camera.pinhole import Cameras, centred
from ...image.raster import resize, shape_within
from ...progress import CancelCheck
from ..look import Look, Point
from ..overlay import Overlay
from ..renderer import Renderer
from ..settings import RenderSettings
from .defocus import Focus
from .landmarks import Landmarks
from .overlay_depth import overlay_disparity
from .shutter import cameras_at, moments_of

PARALLAX = 0.025
"""Of a frame's width, between the two eyes' nearest and farthest things. Films keep under 0.03."""
LEAST_SPAN = 0.3
"""A scene whose disparity spans less than this is flat, and is not blown up to look deep."""


@dataclass(frozen=True, eq=False)
class DrawPlan:
    """A picture is one eye's part of a frame. Pictures go frame by frame, the left eye's first."""

    eyes: tuple[Cameras, ...]
    pictures: np.ndarray
    times: np.ndarray
    """Both (moments,), for each drawing that is made: its picture, and its time in frames."""
    focus: Focus | None = None
    """For each picture."""
    overlay: Overlay | None = None
    depth_range: tuple[float, float] | None = None
    """The disparities that are black and white in every depth frame, if those are wanted."""
    plain: bool = True
    """Whether a frame from the photo's camera is the photo."""

    @classmethod
    def of(
        cls,
        settings: RenderSettings,
        subject: Point,
        renderer: Renderer,
        cameras: Cameras,
        view_indices: np.ndarray,
        check_cancelled: CancelCheck,
    ) -> "DrawPlan":
        look, frames = settings.look, np.arange(len(view_indices))
        size = settings.size_for(renderer.photo)
        plain = not (look.widest_blur or look.shutter or look.stereo or look.overlay is not None)
        if plain and not settings.depth_frames:
            return cls((cameras,), frames, frames)

        landmarks = Landmarks.all_over(renderer)
        least, background, most = landmarks.disparities(cameras, check_cancelled).T
        low, high = float(least.min()), float(most.max())
        points = subject, look.focus or subject, look.focus_to or look.focus or subject
        picked = Landmarks.in_photo(renderer, *points).seen(cameras)[1].clip(low, high)
        rest = _nearest_to_photo(cameras)
        eyes = (
            _eyes(cameras, look.stereo, low, high, picked[rest, 0]) if look.stereo else (cameras,)
        )
        overlay = focus = None
        if look.overlay is not None:
            at = slice(rest, rest + 1)
            overlay = _overlay(
                look,
                renderer,
                cameras[at],
                view_indices[at],
                size,
                picked[rest, 0],
                check_cancelled,
            )
        if look.widest_blur:
            time = np.linspace(0, 1, len(frames))
            sharp = picked[:, 1] + (picked[:, 2] - picked[:, 1]) * time**2 * (3 - 2 * time)
            # The background should get the whole blur, even where some ground lies far in front.
            span = max((sharp - background).max(), (most - sharp).max() / 2, LEAST_SPAN)
            focus = Focus(sharp.repeat(len(eyes)), float(span), look.widest_blur * size[0] / 2)

        streaks, open_ = np.zeros(len(frames)), look.shutter / 360
        if open_:
            ends = (cameras_at(cameras, frames + side * open_ / 2) for side in (-1, 1))
            streaks = 2 * np.maximum(
                *(landmarks.travel(cameras, x, size, check_cancelled) for x in ends)
            )
        pictures, offsets = moments_of(streaks.repeat(len(eyes)))
        times = pictures // len(eyes) + open_ * offsets
        depth_range = (low, max(high, low + 1e-3)) if settings.depth_frames else None
        return cls(eyes, pictures, times, focus, overlay, depth_range, plain)

    @property
    def frames(self) -> np.ndarray:
        """(moments,)"""
        return self.pictures // len(self.eyes)

    @property
    def cameras(self) -> Cameras:
        """Of the moments."""
        if self.plain:
            return self.eyes[0]
        every = Cameras.joined(*(cameras_at(eye, self.times) for eye in self.eyes))
        return every[self.pictures % len(self.eyes) * len(self.times) + np.arange(len(self.times))]


def _nearest_to_photo(cameras: Cameras) -> int:
    """The first frame whose camera stands and faces most as the photo's does."""
    return int(np.linalg.norm(cameras.poses - np.eye(4), axis=(1, 2)).round(4).argmin())


def _eyes(
    cameras: Cameras, strength: float, low: float, high: float, screen: float
) -> tuple[Cameras, Cameras]:
    """Parallel, with lenses shifted so that both see the disparity `screen` in one place. They zoom
    in just enough to see nothing that the single camera does not, and so stay within its reach."""
    shift = strength * PARALLAX / max(high - low, LEAST_SPAN) / 2
    window = 1 - 2 * shift * max(high - screen, screen - low)
    eyes = []
    for side in (-shift, shift):
        poses, lenses = cameras.poses.copy(), cameras.lenses.copy()
        poses[:, :3, 3] += poses[:, :3, 0] * side / cameras.focal[:, :1]
        lenses[:, 0, 2] += side * screen
        eyes.append(replace(cameras, poses=poses, lenses=lenses).framing(centred(window, window)))
    return eyes[0], eyes[1]


def _overlay(
    look: Look,
    renderer: Renderer,
    camera: Cameras,
    home: np.ndarray,
    size: tuple[int, int],
    subject: float,
    check_cancelled: CancelCheck,
) -> Overlay:
    """Fit the overlay into one camera's frame. `subject` is the subject's disparity there."""
    assert isinstance(look.overlay, Tensor)
    shares = np.array(look.overlay.shape[1::-1]) / size
    window = shares / shares.max()
    camera, shape = camera.framing(centred(*window)), (window * size)[::-1].round().clip(1)
    small = shape_within((int(shape[0]), int(shape[1])), 160)
    (drawn,) = renderer.draw(camera, home, small, disparity=True, check_cancelled=check_cancelled)
    assert drawn.disparity is not None
    alpha = resize(look.overlay[..., 3].cpu().contiguous(), small)
    disparity = overlay_disparity(look.overlay_depth, subject, drawn.disparity[0].cpu(), alpha)
    return Overlay.of(look.overlay, camera, disparity, int(shape[1]))
