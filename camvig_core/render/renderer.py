"""Draws a scene's key views from a sequence of cameras, as a stream of frames.

Consecutive frames that can share one set of textures form a run, which is drawn in batches.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..camera.pinhole import Cameras, lattice
from ..image.raster import Shape
from ..memory import BATCH_PIXELS
from ..progress import CancelCheck, ignore
from ..threads import PYTHON_WORKERS, in_order, worker_count
from .atlas import Sampler
from .drawing import Drawing, KeyViewDrawer, Target
from .layers import KeyView
from .living.sampling import Motion
from .overlay import Overlay
from .slabs import slabs_of
from .textures import Textures

FADE = (0.5, 0.8)
"""A key view fades out as the camera's distance from it grows over this range, in median depths.
From farther away it would be seen at too steep an angle."""
THREADED = (100_000, 4_000_000)
"""Frames with a pixel count in this range are drawn in parallel, a batch on each thread. Smaller
ones spend their time in Python, and larger ones take too long to be cancelled only between them."""
CPU_BATCH_PIXELS = 2_000_000
"""The most pixels in a batch on a CPU."""
RUN_ZOOM = 1.3
"""The largest ratio of magnifications within a run. Its textures are filtered for the highest, so
this limits aliasing in the other frames."""
RUN_AREA = 3.0
"""A run's textures cover at most this many times what one of its frames sees."""


@dataclass(frozen=True, eq=False)
class Renderer:
    photo: Tensor
    """(H, W, 3) uint8: the first key view's picture, at full resolution."""
    key_views: Sequence[KeyView]
    device: torch.device
    opencv: bool = True
    """Whether a CPU draws with OpenCV, which is faster than torch and gives the same frames."""
    cpu_batch: int = 4
    """The most frames that OpenCV draws together, so that they share texels in the cache."""

    @property
    def sampler(self) -> Sampler:
        return Sampler(self.device, self.opencv and self.device.type == "cpu")

    def draw(
        self,
        cameras: Cameras,
        view_indices: np.ndarray,
        frame: Shape,
        motion: Motion | None = None,
        *,
        disparity: bool = False,
        coverage: bool = False,
        soft: bool = False,
        overlay: Overlay | None = None,
        check_cancelled: CancelCheck = ignore,
    ) -> Iterator[Drawing]:
        """Yield batches of frames of the shape `frame`, one frame for each camera.

        `view_indices` gives, for each camera, a key view that covers its whole frame. Earlier key
        views are composited over that one, so a point looks the same in every frame that shows it.

        `disparity` and `coverage` ask for those fields of `Drawing`. With `soft`, disparity is
        blended across mattes as colours are. Otherwise it is that of the most visible surface.
        """
        batch = max(1, BATCH_PIXELS // math.prod(frame))
        if self.sampler.opencv:
            batch = min(max(1, CPU_BATCH_PIXELS // math.prod(frame)), self.cpu_batch)
        footprints = []
        for number, view in enumerate(self.key_views):
            check_cancelled()
            footprints.append(_Footprint.of(view, self.camera(number), cameras, frame))

        numbers = np.arange(len(footprints))[:, None]
        used = (numbers == view_indices) | (numbers < view_indices) & [
            each.fade > 0 for each in footprints
        ]

        target = Target(frame, self.sampler, disparity, soft, overlay)

        def prepared(number: int, run: slice) -> KeyViewDrawer:
            view, drift = self.key_views[number], motion.drifts[number] if motion else None
            box, photo = tuple(_union(footprints[number].boxes[run])), self.photo.numpy()
            magnification = footprints[number].magnification[run].max()
            width = view.layout.picture[1] if number else photo.shape[1]
            # Skip a slight downscale: its extra blur would be worse than the aliasing it saves.
            scale = magnification / width if 1.1 * magnification < width else 1.0
            box = drift.reaching(box) if drift else box
            textures = Textures.of(
                view, None if number else photo, scale, box, check_cancelled, drift
            )
            least = footprints[number].least_magnification[run].min()
            return KeyViewDrawer(view, slabs_of(view), textures, drift, least, target)

        def drawn(drawers: dict[int, KeyViewDrawer], check: CancelCheck, some: slice) -> Drawing:
            phases, whole = motion.phases[some] if motion else None, None
            overlay_rays = cameras[some].rays_in(overlay.camera) if overlay else None
            for number, drawer in drawers.items():
                rays = cameras[some].rays_in(self.camera(number))
                part = drawer.draw(rays, overlay_rays, phases, coverage or whole is not None, check)
                fade = footprints[number].fade[some]
                whole = _over(whole, part, fade, self.sampler) if whole else part
            assert whole
            return whole

        for run in _runs(footprints, used):
            latest_first = np.flatnonzero(used[:, run.start])[::-1].tolist()
            drawers = {number: prepared(number, run) for number in latest_first}
            starts = range(run.start, run.stop, batch)
            batches = (slice(first, min(first + batch, run.stop)) for first in starts)
            workers = worker_count(min(PYTHON_WORKERS, len(starts)))
            if (
                self.sampler.opencv
                and workers > 1
                and THREADED[0] <= math.prod(frame) <= THREADED[1]
            ):
                for drawing in in_order(partial(drawn, drawers, ignore), batches, workers):
                    check_cancelled()
                    yield drawing
            else:
                yield from map(partial(drawn, drawers, check_cancelled), batches)
            del drawers  # free these textures before the next run's are made

    def camera(self, number: int) -> Cameras:
        """Return the camera of a key view's picture, without its margins."""
        return self.key_views[number].camera(self.photo.shape[1] / self.photo.shape[0])


@dataclass(frozen=True)
class _Footprint:
    """How much of one key view each of n frames sees, and at what scale."""

    boxes: np.ndarray
    """(n, 4) the bounds of what each frame may see, in fractions of the key view's picture."""
    magnification: np.ndarray
    """(n,) how many pixels wide each frame draws the key view's picture, at the median depth."""
    least_magnification: np.ndarray
    """(n,) the same, at whichever depth is drawn smallest."""
    fade: np.ndarray
    """(n,) the key view's opacity: 0 where it is too far away or out of view."""

    @classmethod
    def of(cls, view: KeyView, camera: Cameras, frames: Cameras, frame: Shape) -> "_Footprint":
        rays, extent = frames.rays_in(camera), np.array(view.layout.box)
        points = np.hstack([rays.in_source(lattice(2), each) for each in view.disparity_range])
        boxes = np.hstack([points.min(1), points.max(1)]).clip(
            extent[[0, 1] * 2], extent[[2, 3] * 2]
        )
        facing = (rays.homography[:, 2] @ np.vstack([lattice(2).T, np.ones(4)])).max(1) > 0
        distance = np.linalg.norm(frames.poses[:, :3, 3] - camera.poses[:, :3, 3], axis=1)
        fade = np.interp(distance, FADE, (1, 0)) * facing * (_area(boxes) > 0)
        zoom, advance = frame[1] * frames.focal[:, 0] / camera.focal[0, 0], rays.eye[:, 2]
        distances = 1 - advance * np.clip(view.disparity_range, 0, 2)[:, None]
        return cls(boxes, zoom / (1 - advance).clip(0.25), zoom / distances.max(0).clip(0.25), fade)


def _runs(footprints: list[_Footprint], used: np.ndarray) -> Iterator[slice]:
    """Split the frames into runs that can each share one set of textures.

    `used` is a (key views, frames) mask of the key views that each frame draws.
    """
    start, count = 0, used.shape[1]
    while start < count:
        alike = (used[:, start:] == used[:, start, None]).all(0)
        for number in np.flatnonzero(used[:, start]):
            zoom, boxes = footprints[number].magnification[start:], footprints[number].boxes[start:]
            most, least = np.maximum.accumulate, np.minimum.accumulate
            covered = _area(np.hstack([least(boxes[:, :2]), most(boxes[:, 2:])]))
            alike &= most(zoom) <= RUN_ZOOM * least(zoom)
            alike &= covered <= RUN_AREA * most(_area(boxes))
        stop = start + int(np.append(alike, False).argmin())
        yield slice(start, stop)
        start = stop


def _union(boxes: np.ndarray) -> np.ndarray:
    return np.append(boxes[:, :2].min(0), boxes[:, 2:].max(0))


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


def _over(later: Drawing, earlier: Drawing, fade: np.ndarray, sampler: Sampler) -> Drawing:
    """Composite an earlier key view's drawing over a later one's, by its coverage and fade."""
    assert earlier.coverage is not None
    share = earlier.coverage * sampler.sent(fade[:, None, None])
    whole = replace(later, pixels=sampler.mixed(later.pixels, earlier.pixels, share))
    if later.disparity is not None and earlier.disparity is not None:
        whole = replace(whole, disparity=earlier.disparity.where(share > 0.5, later.disparity))
    return (
        whole if later.coverage is None else replace(whole, coverage=later.coverage.maximum(share))
    )
