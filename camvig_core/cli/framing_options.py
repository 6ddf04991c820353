"""Turning the framing flags into a plan, which fits a move to its photo."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from ..camera.formats import format_for
from ..camera.path import DEFAULT_FOV, CameraPath
from ..errors import CamViGError
from ..io.outputs import check_writable
from ..scene.survey import Survey
from ..shots.checks import frames_in
from ..shots.plan import Plan
from .camera_options import (
    FILE_NEEDS,
    SOURCES,
    check_needs,
    check_rotation_order,
    check_still,
    imported,
    path_from,
)
from .source import Source

FRAMED_SOURCES = (*SOURCES, "preset", "ken_burns")
TIMED = ("shake", "duration", "preset", "ken_burns")
"""The options whose path depends on the frame rate."""


@dataclass(frozen=True)
class Camera:
    """The path that the flags ask for. A plan becomes a path only once the depth is known."""

    asked: CameraPath | Plan
    photo_aspect: float
    last_frame: int | None = None

    def fit(self, survey: Callable[[], Survey]) -> tuple[CameraPath, str]:
        """Return the path, and a phrase that says what a plan chose. Only a plan calls `survey`."""
        if isinstance(self.asked, CameraPath):
            return self.asked, ""
        fit = self.asked.fit(survey() if self.asked.needs_depth else Survey.flat(self.photo_aspect))
        return fit.path if self.last_frame is None else fit.path.cut(self.last_frame), fit.summary

    @property
    def draft(self) -> CameraPath:
        """A path of the final length and aspect, for checks that come before the model runs."""
        if isinstance(self.asked, CameraPath):
            return self.asked
        path = self.asked.draft(self.photo_aspect)
        return path if self.last_frame is None else path.cut(self.last_frame)


def camera_from(
    options: argparse.Namespace, source: Source, aspect: float | None = None, crop: bool = False
) -> Camera | None:
    """Return the camera for a video of `aspect`, or None if the flags give no move."""
    check_needs(options, dict.fromkeys(("aim", "centred", "duration"), FRAMED_SOURCES))
    frames, photo_aspect, photo_fov = _frames(options), source.aspect, source.fov or DEFAULT_FOV
    framing = options.preset, options.ken_burns, options.aim, options.centred
    if not any(framing) and options.amount != "auto":
        timed = argparse.Namespace(**vars(options) | {"frames": frames})
        path = path_from(timed, photo_aspect, photo_fov)
        return None if path is None else Camera(path, photo_aspect)
    check_needs(options, FILE_NEEDS | ({"amount": ("move",)} if not any(framing) else {}))
    check_still(options)
    check_rotation_order(options)
    same = "preset", "move", "ken_burns", "keyframes", "aim", "amount", "fps", "easing", "centred"
    plan = Plan(
        **{name: getattr(options, name) for name in same},
        path=None if options.path is None else imported(options, photo_aspect, photo_fov),
        fov=photo_fov if options.fov is None and options.path is None else options.fov,
        aspect=aspect,
        crop=crop,
        frames=frames,
        loop=options.loop or "off",
        shake=options.shake or 0,
        shake_seed=options.seed,
    )
    return Camera(plan, photo_aspect, options.last_frame)


def check_saved_path(options: argparse.Namespace) -> None:
    if options.save_path is not None:
        format_for(options.save_path)
        check_writable(options.save_path)


def _frames(options: argparse.Namespace) -> int | None:
    if options.duration is None:
        return options.frames
    if options.frames is not None:
        raise CamViGError("Give --frames or --duration, not both.")
    return frames_in(options.duration, options.fps)
