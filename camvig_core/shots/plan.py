"""What a user asks of a shot, and the path that this comes to for one photo."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..camera.keyframes import from_keyframes
from ..camera.limits import MAX_TRAVEL, check_choice, check_fov, check_frames, check_range
from ..camera.moves import AHEAD, EASINGS, MOVES, Point
from ..camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath
from ..camera.pinhole import Box
from ..camera.pivot import depth_at, pivot_at
from ..camera.style import styled
from ..errors import CamViGError
from ..scene.subject import Subject, subject_in
from ..scene.survey import Survey
from . import views
from .amounts import LEAST_SHARE, suited_share
from .checks import check_aim, check_boxes, check_shape, frames_in
from .crops import cropped_to
from .headroom import raised
from .presets import PRESETS

KEN_BURNS_TRAVEL = 0.2
KEN_BURNS_SECONDS = 4.0
FARTHEST_AIM = 1.2
"""In median depths. A preset is sized by its aim's distance, but by no more than this."""
_SOURCES = ("preset", "move", "ken_burns", "keyframes", "path")
# Each setting, and the sources on which it has an effect.
_SERVES = {
    "amount": ("preset", "move", "ken_burns"),
    "easing": ("move", "ken_burns"),
    "aim": ("preset", "move", "keyframes", "path"),
    "centred": ("move", "keyframes", "path"),
}


@dataclass(frozen=True, eq=False)
class Plan:
    """Give one of the first five. A preset or Ken Burns is eased, timed, suited and kept inside
    the photo, and a preset is aimed at the subject. The others gain only what is asked for."""

    preset: str | None = None
    move: str | None = None
    ken_burns: tuple[Box, Box] | None = None
    """The first and last frames' left, top, right and bottom, in fractions of the photo."""
    keyframes: str | None = None
    path: CameraPath | None = None
    aim: tuple[float, float] | Literal["subject"] | None = None
    """In fractions of the photo."""
    amount: float | Literal["auto"] | None = None
    aspect: float | None = None
    """The video's width over its height; by default the photo's."""
    centred: bool = False
    """The photo is the middle of the move."""
    crop: bool = False
    """Zoom in just enough that no frame looks past the photo's border."""
    frames: int | None = None
    duration: float | None = None
    """In seconds, in place of `frames`."""
    fps: float = 24.0
    fov: float | None = None
    """The photo's; by default the `path`'s, or 55."""
    easing: str | None = None
    loop: str = "off"
    shake: float = 0.0
    shake_seed: int = 0

    def __post_init__(self) -> None:
        """Refuses all that is wrong whatever the photo."""
        given = [name for name in _SOURCES if getattr(self, name) is not None]
        if len(given) != 1:
            raise CamViGError(f"A plan takes one of {', '.join(_SOURCES)}, and has {len(given)}.")
        for name, sources in _SERVES.items():
            value = getattr(self, name)
            if value is not None and value is not False and given[0] not in sources:
                raise CamViGError(
                    f"This kind of shot has no use for the setting {name!r}.",
                    f"drop {{{name}}}, which does not go with {{{given[0]}}}",
                )
        for name, choices in ("preset", PRESETS), ("move", MOVES), ("easing", EASINGS):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        if isinstance(self.amount, str):
            check_choice("amount", self.amount, ["auto"])
        if self.frames is not None and self.duration is not None:
            raise CamViGError("The length is given twice.", "give {frames} or {duration}")
        check_aim(self.aim)
        check_boxes(self.ken_burns)
        check_shape(self.aspect)
        check_fov(self._fov)
        self.draft(self.aspect or 1.0)

    @property
    def needs_depth(self) -> bool:
        """Whether the path depends on more of the photo than its shape."""
        return self._finished or self.aim is not None or self.amount == "auto" or self.crop

    def draft(self, photo_aspect: float) -> CameraPath:
        """A path of the right length and shape, which is neither aimed nor suited."""
        return self._shaped(Survey.flat(photo_aspect), AHEAD, 1.0).simplest(photo_aspect)

    def pivot_in(self, survey: Survey) -> Point:
        """The point of the scene that it aims at."""
        if not self._aimed:
            return AHEAD
        x, y = self._subject(survey).point
        return pivot_at(x, y, survey.aspect, self._fov, depth_at(x, y, survey.disparity))

    def path_for(self, survey: Survey) -> CameraPath:
        """`survey` is `pipeline.survey(photo)` or `scene.survey`."""
        pivot, share = self.pivot_in(survey), 1.0
        inside = self.crop or (self._finished and survey.bordered)
        if self.amount == "auto" or (self._finished and self.amount is None):
            share = self._preset_share(pivot[2], survey.aspect) if self.preset else 1.0
            share *= suited_share(self._shaped(survey, pivot, share), survey, inside)
        path, top = self._shaped(survey, pivot, share), None
        if self._aimed and (y := self._subject(survey).top) is not None:
            top = pivot[0], pivot_at(0.5, y, survey.aspect, self._fov, pivot[2])[1], pivot[2]
            if self.preset or self.move:
                path = self._shaped(survey, raised(pivot, top, path, survey.aspect), share)
        if self._aimed or inside:
            path = cropped_to(path, pivot if self._aimed else None, top, survey, inside)
        return path.simplest(survey.aspect)

    @property
    def _aimed(self) -> bool:
        return self.aim is not None or self.preset is not None

    @property
    def _finished(self) -> bool:
        return self.preset is not None or self.ken_burns is not None

    @property
    def _fov(self) -> float:
        own = DEFAULT_FOV if self.path is None else self.path.photo_fov
        return own if self.fov is None else self.fov

    def _subject(self, survey: Survey) -> Subject:
        return (
            subject_in(survey) if self.aim is None or self.aim == "subject" else Subject(self.aim)
        )

    def _shaped(self, survey: Survey, pivot: Point, share: float) -> CameraPath:
        """With `share` of the amount, and frames that are cut from the middle."""
        path = self._bare(survey, pivot, share)
        path = styled(path, self.loop, self.shake, self.shake_seed, self.fps)
        return path.cropped(survey.aspect, self.aspect or path.aspect or survey.aspect)

    def _bare(self, survey: Survey, pivot: Point, share: float) -> CameraPath:
        amount = None if isinstance(self.amount, str) else self.amount
        if self.preset is not None:
            preset = PRESETS[self.preset]
            time = np.linspace(0, 1, self._length(preset.seconds), endpoint=not preset.loops)
            timed = {name: share * timing(time) for name, timing in preset.moves.items()}
            return views.moved(timed, preset.amount if amount is None else amount, pivot, self._fov)
        if self.ken_burns is not None:
            progress = self._progress(self._length(KEN_BURNS_SECONDS), "ease_in_out")
            travel = share * KEN_BURNS_TRAVEL if amount is None else amount
            check_range(
                "The amount of Ken Burns, in median depths,", travel, 0, MAX_TRAVEL, "amount"
            )
            aspect = self.aspect or survey.aspect
            return views.between(self.ken_burns, progress, travel, survey, aspect, self._fov)
        if self.move is not None:
            progress = share * self._progress(self._length() or DEFAULT_FRAMES, "linear")
            if self.centred:
                progress -= progress[views.nearest_to_middle(progress[:, None])]
            return views.moved({self.move: progress}, amount, pivot, self._fov)
        if self.path is None:
            path = from_keyframes(self.keyframes or "", fov=self._fov, pivot=pivot)
        else:
            path = self.path if self.fov is None else self.path.with_fov(self.fov)
        path = path.fitted().resampled(self._length() or len(path)).reframed()
        return views.centred(path) if self.centred else path

    def _length(self, seconds: float | None = None) -> int:
        """In frames; 0 if neither the plan nor `seconds` says."""
        if self.frames is not None:
            check_frames(self.frames)
            return self.frames
        seconds = seconds if self.duration is None else self.duration
        return 0 if seconds is None else frames_in(seconds, self.fps)

    def _progress(self, frames: int, easing: str) -> np.ndarray:
        return EASINGS[self.easing or easing](np.linspace(0, 1, frames))

    def _preset_share(self, depth: float, photo_aspect: float) -> float:
        """A preset does the same to its subject at any distance, up to `FARTHEST_AIM`."""
        move = MOVES[next(iter(PRESETS[str(self.preset)].moves))]
        if move.kind != "travel":
            return min(depth, FARTHEST_AIM) / depth
        # A whole slide would carry the subject out of a narrow frame.
        width = (self.aspect or photo_aspect) / photo_aspect if move.axis[0] else 1
        return min(depth, FARTHEST_AIM) * float(np.clip(width, LEAST_SHARE, 1))
