"""Building a scene, one key view at a time. It is given the fills' painter and calls no network."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..camera.moves import MOVES
from ..camera.path import DEFAULT_FOV, CameraPath
from ..camera.pinhole import Cameras
from ..camera.segments import IN_RANGE, Segment, range_used
from ..clip import MOST_TRAVEL, Sketch
from ..image.raster import Shape, resize, scaled, shape_of, shape_within
from ..progress import CancelCheck
from ..render.drawing import FEATHER
from ..render.framing import framed, sized
from ..render.layers import KeyView, Layout
from ..render.renderer import Renderer
from ..scene.finish import Finish
from ..scene.reach import overhang, refuse_collision
from ..scene.scene import Scene
from ..scene.survey import Survey
from .clearance import border_disparities, kept_clear, with_leeway
from .fill import Inpaint, Painter
from .painting import painted_layers
from .photo import SourcePhoto
from .unfilled import Unfilled, layout_around

PICTURE_SIDE = 1664
"""Fills and mattes have at most the area of this square, which a 4:3 photo has at 1920 wide."""
EXTENT_PIXELS, LEAST_SCALE = 10_000_000, 0.6
"""Wide margins make the picture smaller, down to that scale, to keep the extent to that area."""
LATER_SIDE = 768
"""Later key views hold little but fill, so they are smaller, to bound memory."""
DRAFT_SIDE = 256
USUAL_LENSES = (DEFAULT_FOV - 5, DEFAULT_FOV + 10)
"""Every scene serves the named moves at their default amounts, through lenses in this range."""


class SceneBuilder:
    """Call `add_view` once for each segment of the path, and then `scene`."""

    def __init__(
        self,
        photo: SourcePhoto,
        survey: Survey,
        path: CameraPath,
        segments: list[Segment],
        finish: Finish,
        check_cancelled: CancelCheck,
    ) -> None:
        """Refuse a path or a crop that the photo's shape rules out."""
        self._photo, self._subject, self._segments = photo, survey.subject, segments
        self._shaping, self._check_cancelled = finish.building.digests(), check_cancelled
        scenery = photo.border.mirrored_over(photo.colours)
        self._picture = resize(scenery, shape_within(photo.shape, PICTURE_SIDE))
        self._frames = Cameras.along(path, photo.aspect)
        self._usual = [_usual_moves(fov, photo.aspect) for fov in USUAL_LENSES]

        key, disparity = Cameras.of_photo(path.photo_fov, photo.aspect), survey.disparity
        # Only a scene with no move of its own is reshaped for the usual moves' sake.
        travels = path.poses[:, :3, 3].any()
        for start, frames in (
            [(key, self._frames)] if travels else [(x[:1], x) for x in self._usual]
        ):
            disparity = kept_clear(disparity, start, frames, least=1.0)
        refuse_collision(with_leeway(disparity), key, self._frames)
        settings = sized(finish.rendering, path, photo.colours)
        framed(path, photo.colours, disparity, settings, check_cancelled, survey.picture)
        self._disparity = disparity

        self._keys = [each.cameras(photo.aspect)[:1] for each in segments]
        ranges = []
        for each in self._keys:
            check_cancelled()
            ranges.append(range_used(each, self._frames).clip(IN_RANGE))
        self._homes = np.argmin(ranges, 0)
        self._key_views: list[KeyView] = []

    def prompt(self) -> tuple[Tensor, CameraPath]:
        """Return the (h, w, 3) view at the start of the next segment, and its path from there."""
        draft, path = self._draft(), self._segments[len(self._key_views)].path
        # The model measures travel in its picture's median depth, which changes along the way.
        median = max(float(draft.disparity.median()), 0.1)
        travel = max(float(path.poses[:, :3, 3].norm(dim=1).max()), 1e-6)
        return draft.colour / 255, path.fitted(min(median, MOST_TRAVEL / travel))

    def add_view(self, inpaint: Inpaint, sketch: Sketch | None = None) -> None:
        """Paint the next key view. A `sketch` of its segment's clip sets the broad colours."""
        number = len(self._key_views)
        segment, key = self._segments[number], self._keys[number]
        own = segment.cameras(self._photo.aspect)
        frames = Cameras.joined(own, self._frames[self._homes == number])
        border = border_disparities(self._draft().disparity if number else self._disparity)
        picture = (
            shape_within(shape_of(self._picture), LATER_SIDE) if number else shape_of(self._picture)
        )
        margins = overhang(frames, key, border, picture).max(0)
        if len(self._segments) > 1:  # a rim on which the view fades into the next
            margins += 2.5 * FEATHER * np.array(picture[::-1] * 2)
        if number:
            unfilled = self._drawn(layout_around(picture, margins))
            wide = key.framing(unfilled.layout.box)
            unfilled = replace(unfilled, disparity=kept_clear(unfilled.disparity, wide, frames))
        else:
            usual = [overhang(each, each[:1], border, picture).max(0) for each in self._usual]
            layout = _bounded_layout(picture, np.max([margins, *usual], 0))
            self._picture = resize(self._picture, layout.picture)
            unfilled = Unfilled.of_photo(self._picture, self._disparity, self._subject, layout)
        painter = Painter(inpaint, unfilled.layout.box, sketch)
        layers = painted_layers(unfilled, painter, self._check_cancelled)
        pose, fov = torch.from_numpy(segment.pose).float(), float(segment.path.fov[0])
        self._key_views.append(KeyView(pose, fov, unfilled.layout.margins, layers, border))

    def scene(self, tokens: Tensor, native: Tensor, motion: Tensor, device: torch.device) -> Scene:
        colours, alpha, views = self._photo.colours, self._photo.alpha, tuple(self._key_views)
        return Scene(
            colours, views, tokens, native, motion, self._subject, self._shaping, device, alpha
        )

    def _draft(self) -> Unfilled:
        return self._drawn(Layout(shape_within(self._photo.shape, DRAFT_SIDE), (0, 0, 0, 0)))

    def _drawn(self, layout: Layout) -> Unfilled:
        """Draw the scene so far from the next key view's camera."""
        renderer = Renderer(self._picture, self._key_views, torch.device("cpu"))
        camera = self._keys[len(self._key_views)]
        return Unfilled.of_scene(renderer, camera, layout, self._check_cancelled)


def _bounded_layout(picture: Shape, margins: np.ndarray) -> Layout:
    area = math.prod(layout_around(picture, margins).shape)
    scale = float(np.clip(math.sqrt(EXTENT_PIXELS / area), LEAST_SCALE, 1))
    return layout_around(scaled(picture, scale), margins * scale)


def _usual_moves(fov: float, aspect: float) -> Cameras:
    return Cameras.joined(*(Cameras.along(path, aspect) for path in _named_moves(fov)))


@cache
def _named_moves(fov: float) -> list[CameraPath]:
    return [CameraPath.move(name, frames=3, fov=fov) for name in MOVES]
