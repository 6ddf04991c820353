"""Works out the cameras, focus and overlay with which a look is drawn along one path."""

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
from .shutter import cameras_at, subframes_for

PARALLAX = 0.025
"""The stereo parallax between the nearest and farthest things at strength 1, as a share of a
frame's width. Films keep it under 0.03."""
LEAST_SPAN = 0.3
"""The smallest range of disparity that blur and stereo are scaled to, so flat scenes stay flat."""


@dataclass(frozen=True, eq=False)
class DrawPlan:
    """Everything that has to be drawn for a video with a look.

    A frame has one image for each eye. Images are numbered frame by frame, the left eye's first. An
    image is the mean of its subframes, of which it has one unless there is motion blur.
    """

    eyes: tuple[Cameras, ...]
    """For each eye, the cameras of all frames."""
    images: np.ndarray
    """(subframes,) the number of the image that each subframe belongs to."""
    times: np.ndarray
    """(subframes,) the time of each subframe, in frames."""
    focus: Focus | None = None
    """The focus of each image, if there is depth of field."""
    overlay: Overlay | None = None
    depth_range: tuple[float, float] | None = None
    """The disparities that are black and white in every depth frame, if those are wanted."""
    plain: bool = True
    """True if there is no look, so that a frame from the photo's camera equals the photo."""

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
        """Plan the look for these cameras. `subject` is the subject's point in the photo."""
        look, frames = settings.look, np.arange(len(view_indices))
        size = settings.size_for(renderer.photo)
        plain = not (look.widest_blur or look.shutter or look.stereo or look.overlay is not None)
        if plain and not settings.depth_frames:
            return cls((cameras,), frames, frames)

        landmarks = Landmarks.across_scene(renderer)
        farthest, background, nearest = landmarks.disparities(cameras, check_cancelled).T
        low, high = float(farthest.min()), float(nearest.max())
        points = subject, look.focus or subject, look.focus_to or look.focus or subject
        tracked = Landmarks.in_photo(renderer, *points).project(cameras)[1].clip(low, high)
        of_subject, of_focus, of_focus_to = tracked.T
        rest = _nearest_to_photo(cameras)

        eyes: tuple[Cameras, ...] = (cameras,)
        overlay = focus = None
        if look.stereo:
            eyes = _eyes(cameras, look.stereo, low, high, of_subject[rest])
        if look.overlay is not None:
            camera, view = cameras[rest : rest + 1], view_indices[rest : rest + 1]
            overlay = _overlay(
                look, renderer, camera, view, size, of_subject[rest], check_cancelled
            )
        if look.widest_blur:
            sharp = _focus_pull(of_focus, of_focus_to)
            span = _blur_span(sharp, background, nearest)
            focus = Focus(sharp.repeat(len(eyes)), span, look.widest_blur * size[0] / 2)

        exposure = look.shutter / 360
        streaks = _streaks(landmarks, cameras, exposure, size, check_cancelled)
        images, offsets = subframes_for(streaks.repeat(len(eyes)))
        times = images // len(eyes) + exposure * offsets
        depth_range = (low, max(high, low + 1e-3)) if settings.depth_frames else None
        return cls(eyes, images, times, focus, overlay, depth_range, plain)

    @property
    def frames(self) -> np.ndarray:
        """(subframes,) the number of the frame that each subframe belongs to."""
        return self.images // len(self.eyes)

    @property
    def cameras(self) -> Cameras:
        """The camera of each subframe."""
        if self.plain:
            return self.eyes[0]
        every = Cameras.joined(*(cameras_at(eye, self.times) for eye in self.eyes))
        return every[self.images % len(self.eyes) * len(self.times) + np.arange(len(self.times))]


def _nearest_to_photo(cameras: Cameras) -> int:
    """Return the number of the first frame whose pose is closest to the photo's."""
    return int(np.linalg.norm(cameras.poses - np.eye(4), axis=(1, 2)).round(4).argmin())


def _focus_pull(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Ease from one point's (frames,) disparity to another's over the length of the video."""
    time = np.linspace(0, 1, len(start))
    return start + (end - start) * time**2 * (3 - 2 * time)


def _blur_span(sharp: np.ndarray, background: np.ndarray, nearest: np.ndarray) -> float:
    """Return how far from the focus, in disparity, the blur reaches its full width.

    The foreground counts half, so that very near ground does not rob the background of its blur.
    """
    return float(max((sharp - background).max(), (nearest - sharp).max() / 2, LEAST_SPAN))


def _streaks(
    landmarks: Landmarks,
    cameras: Cameras,
    exposure: float,
    size: tuple[int, int],
    check_cancelled: CancelCheck,
) -> np.ndarray:
    """Return each frame's longest motion streak in pixels, for an `exposure` given in frames."""
    if not exposure:
        return np.zeros(len(cameras))
    ends = (cameras_at(cameras, np.arange(len(cameras)) + side * exposure / 2) for side in (-1, 1))
    return 2 * np.maximum(*(landmarks.travel(cameras, x, size, check_cancelled) for x in ends))


def _eyes(
    cameras: Cameras, strength: float, low: float, high: float, screen: float
) -> tuple[Cameras, Cameras]:
    """Return the left and right cameras of an off-axis stereo pair.

    The lenses are shifted so that the disparity `screen` has no parallax. `low` and `high` are the
    scene's range of disparity. Both eyes zoom in just enough to see nothing that the single camera
    does not, so the scene covers them too.
    """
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
    view_index: np.ndarray,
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
    (drawn,) = renderer.draw(
        camera, view_index, small, disparity=True, check_cancelled=check_cancelled
    )
    assert drawn.disparity is not None
    alpha = resize(look.overlay[..., 3].cpu().contiguous(), small)
    disparity = overlay_disparity(look.overlay_depth, subject, drawn.disparity[0].cpu(), alpha)
    return Overlay.of(look.overlay, camera, disparity, int(shape[1]))
