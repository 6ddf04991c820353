"""Building a scene, a key view at a time, from clips that someone else generates."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..camera.moves import MOVES
from ..camera.path import DEFAULT_FOV, CameraPath
from ..camera.pinhole import Cameras
from ..camera.segments import IN_RANGE, Segment, strain
from ..clip import MOST_TRAVEL, Sketch
from ..depth_estimate import DepthEstimate
from ..image.raster import quantise, resize, shape_of, shrunk
from ..progress import CancelCheck
from ..render.drawing import FEATHER
from ..render.framing import framed, sized
from ..render.layers import KeyView, Layout
from ..render.renderer import Renderer
from ..scene.finish import Finish
from ..scene.reach import border_of, kept_clear, overhang, refuse_collision, with_leeway
from ..scene.scene import Scene
from .fill import Inpaint, Painter
from .painting import painted_layers
from .shape import shape_from
from .transparency import parted
from .unfilled import Unfilled, layout_around

PICTURE_SIDE = 1152
"""Fills and mattes have at most the area of this square, which a video of the default size fits."""
LATER_SIDE = 768
"""Later key views hold little but fill, so they are smaller, to bound memory."""
DRAFT_SIDE = 256
USUAL_LENSES = (DEFAULT_FOV - 5, DEFAULT_FOV + 10)
"""Every scene serves the named moves, at their default amounts, through these and between."""


def picture_of(photo: Tensor) -> Tensor:
    """A uint8 photo at the size of its key view."""
    return resize(photo, shrunk(shape_of(photo), PICTURE_SIDE))


class SceneBuilder:
    """For each segment in turn, generate a clip from `prompt` and hand it to `add`."""

    def __init__(
        self,
        photo: Tensor,
        estimate: DepthEstimate,
        path: CameraPath,
        segments: list[Segment],
        finish: Finish,
        device: torch.device,
        check_cancelled: CancelCheck,
    ) -> None:
        """Refuses what the photo's shape rules out. `photo` is RGB or RGBA in 0..1, on the CPU."""
        (self._photo, self._alpha), self._aspect = parted(photo), photo.shape[1] / photo.shape[0]
        self._segments, self._finish, self._device, self._check_cancelled = (
            segments,
            finish,
            device,
            check_cancelled,
        )
        self._frames = Cameras.along(path, self._aspect)
        key = Cameras.of_photo(path.photo_fov, self._aspect)
        self._picture = picture_of(self._photo)
        check_cancelled()
        disparity, self._subject = shape_from(estimate, shape_of(photo), finish.building, self._alpha)
        self._usual = [_usual_moves(fov, self._aspect) for fov in USUAL_LENSES]
        # Only a scene with no move of its own is reshaped for the others' sake.
        if path.poses[:, :3, 3].any():
            disparity = kept_clear(disparity, key, self._frames, least=1.0)
        else:
            for frames in self._usual:
                disparity = kept_clear(disparity, frames[:1], frames, least=1.0)
        refuse_collision(with_leeway(disparity), key, self._frames)
        # A crop may be refused.
        framed(path, photo, disparity, sized(finish.rendering, path, photo), check_cancelled)
        self._disparity = disparity
        self._keys = [each.cameras(self._aspect)[:1] for each in segments]
        strains = []
        for each in self._keys:
            check_cancelled()
            strains.append(strain(each, self._frames).clip(IN_RANGE))
        self._homes = np.argmin(strains, 0)
        self._key_views: list[KeyView] = []

    def prompt(self, segment: Segment) -> tuple[Tensor, CameraPath]:
        """For a later segment: the (h, w, 3) view at its start, and its path from there."""
        shape = shrunk(shape_of(self._photo), DRAFT_SIDE)
        draft = self._unfilled(Layout(shape, (0, 0, 0, 0)))
        # The model measures travel in its picture's median depth, which changes along the way.
        median = max(float(draft.disparity.median()), 0.1)
        travel = max(float(segment.path.poses[:, :3, 3].norm(dim=1).max()), 1e-6)
        self._disparity = draft.disparity
        return draft.colour / 255, segment.path.fitted(min(median, MOST_TRAVEL / travel))

    def add(self, inpaint: Inpaint, sketch: Sketch | None) -> None:
        """The next key view, from the clip that was generated for its segment."""
        number = len(self._key_views)
        segment, key = self._segments[number], self._keys[number]
        own = segment.cameras(self._aspect)
        frames = Cameras.joined(own, self._frames[self._homes == number])
        border = border_of(self._disparity)
        picture = shrunk(shape_of(self._picture), LATER_SIDE if number else PICTURE_SIDE)
        needs = [overhang(frames, key, border, picture).max(0)]
        if len(self._segments) > 1:  # a rim to fade out on
            needs[0] += 2.5 * FEATHER * np.array(picture[::-1] * 2)
        if number:
            unfilled = self._unfilled(layout_around(picture, needs[0]))
            wide = key.framing(unfilled.layout.box)
            unfilled = replace(unfilled, disparity=kept_clear(unfilled.disparity, wide, frames))
        else:
            needs += [overhang(each, each[:1], border, picture).max(0) for each in self._usual]
            layout = layout_around(shape_of(self._picture), np.max(needs, 0))
            unfilled = Unfilled.of_photo(self._picture, self._disparity, self._subject, layout)
        layers = painted_layers(
            unfilled, Painter(inpaint, unfilled.layout.box, sketch), self._check_cancelled
        )
        pose, fov = torch.from_numpy(segment.pose).float(), float(segment.path.fov[0])
        self._key_views.append(KeyView(pose, fov, unfilled.layout.margins, layers, border))

    def scene(self, tokens: Tensor, native: Tensor, motion: Tensor) -> Scene:
        views, shaping = tuple(self._key_views), self._finish.building.digests()
        return Scene(
            self._photo,
            views,
            tokens,
            native,
            motion,
            self._subject,
            shaping,
            self._device,
            self._alpha,
        )

    def _unfilled(self, layout: Layout) -> Unfilled:
        renderer = Renderer(self._picture, self._key_views, torch.device("cpu"))
        return Unfilled.of_scene(
            renderer, self._keys[len(self._key_views)], layout, self._check_cancelled
        )


def _usual_moves(fov: float, aspect: float) -> Cameras:
    moves = [Cameras.along(CameraPath.move(name, frames=3, fov=fov), aspect) for name in MOVES]
    return Cameras.joined(*moves)
