"""The Plan: what a user asks of a shot, and the path that this comes to for one photo."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..camera.keyframes import from_keyframes
from ..camera.limits import MAX_TRAVEL, check_choice, check_fov, check_frames, check_range
from ..camera.moves import AHEAD, EASINGS, MOVES, Move, Point, with_unit
from ..camera.path import DEFAULT_FOV, DEFAULT_FRAMES, CameraPath
from ..camera.pinhole import Box, Cameras
from ..camera.style import styled
from ..errors import CamViGError
from ..scene.invented import MOST_FRAMES, SAFE_LOAD, Invented
from ..scene.subject import Subject, subject_in
from ..scene.survey import Survey
from . import paths
from .amounts import best_move
from .checks import check_aim, check_boxes, check_shape, frames_in
from .crops import Crop, least_zoom
from .presets import PRESETS
from .target import Target

KEN_BURNS_TRAVEL = 0.2
KEN_BURNS_SECONDS = 4.0
FARTHEST_AIM = 1.2
"""In median depths. A preset's travel grows with its aim's distance, up to this distance."""
SHORTEST_SLIDE = 0.5
"""A narrow shape shortens a preset's slide, to no less than this share."""
MOST_ZOOM = 1.25
"""A chosen amount needs no more zoom than this to stay inside the photo."""
LEAST_FOR_SUBJECT = 0.67
"""A preset shrinks to no less than this share to keep its subject in view. If that is not enough,
it shows some invented border, which does less harm than a move that can hardly be seen."""
MOST_ZOOM_OUT = 1.08
"""That border stays within the margins of a scene that was built with no path."""
_SOURCES = ("preset", "move", "ken_burns", "keyframes", "path")
# Each setting, and the sources on which it has an effect.
_APPLIES_TO = {
    "amount": ("preset", "move", "ken_burns"),
    "easing": ("preset", "move", "ken_burns"),
    "aim": ("preset", "move", "keyframes", "path"),
    "centred": ("move", "keyframes", "path"),
}


@dataclass(frozen=True, eq=False)
class Fit:
    """A plan's path for one photo, and what was chosen for it."""

    path: CameraPath
    amount: float | None
    """The amount that was chosen, or None if the user gave one or the shot has none."""
    kind: str
    """The kind of move, which sets the unit of the amount."""
    side: Literal["left", "right"] | None
    """The side of the photo to which a swing was shifted."""
    zoom: float | None
    """The crop's zoom, or None without a crop. It is below 1 if the subject needed more room."""

    @property
    def summary(self) -> str:
        """A phrase for the user, as in "9.4 degrees, mostly to the left, zoomed in 1.12 times"."""
        parts = [] if self.amount is None else [with_unit(self.amount, self.kind)]
        if self.side:
            parts.append(f"mostly to the {self.side}")
        if self.zoom is not None:
            way, ratio = ("in", self.zoom) if self.zoom >= 1 else ("out", 1 / self.zoom)
            parts.append(f"zoomed {way} {ratio:.2f} times" if ratio >= 1.005 else "not zoomed in")
        return ", ".join(parts)


@dataclass(frozen=True, eq=False)
class Plan:
    """A shot, described with no photo at hand. Give exactly one of the first five fields.

    A preset or Ken Burns is eased, timed, sized to the photo and kept inside it, and a preset is
    aimed at the subject. The other kinds of shot get only the treatment that is asked for.
    """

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
    """Whether the photo is the middle of the move, and not its start."""
    crop: bool = False
    """Zoom in just enough that no frame looks past the photo's border."""
    frames: int | None = None
    duration: float | None = None
    """In seconds, in place of `frames`."""
    fps: float = 24.0
    fov: float | None = None
    """The photo's field of view; by default the `path`'s, or 55."""
    easing: str | None = None
    loop: str = "off"
    shake: float = 0.0
    shake_seed: int = 0

    def __post_init__(self) -> None:
        """Refuse all that would be wrong for any photo."""
        given = [name for name in _SOURCES if getattr(self, name) is not None]
        if len(given) != 1:
            raise CamViGError(f"A plan takes one of {', '.join(_SOURCES)}, and has {len(given)}.")
        for name, sources in _APPLIES_TO.items():
            value = getattr(self, name)
            if value is not None and value is not False and given[0] not in sources:
                raise CamViGError(
                    f"This kind of shot has no use for the setting {name!r}.",
                    f"drop {{{name}}}, which does not go with {{{given[0]}}}",
                )
        if self.preset in MOVES:
            raise CamViGError(f"{self.preset} is a move, not a preset.", "give it as {move}")
        if self.move in PRESETS:
            raise CamViGError(f"{self.move} is a preset, not a move.", "give it as {preset}")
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
        """Whether the path depends on more of the photo than its width and height."""
        return self._finished or self.aim is not None or self.amount == "auto" or self.crop

    def draft(self, photo_aspect: float) -> CameraPath:
        """Return a path of the right length and shape, which is not yet aimed, sized or cropped."""
        survey = Survey.flat(photo_aspect)
        return self._uncropped(survey, AHEAD, self._amount(survey, AHEAD)).simplest(photo_aspect)

    def pivot_in(self, survey: Survey) -> Point:
        """Return the point of the scene that the shot aims at."""
        return target.pivot if (target := self._target(survey)) else AHEAD

    def path_for(self, survey: Survey) -> CameraPath:
        """Return the path for one photo. `survey` is `pipeline.survey(photo)` or `scene.survey`."""
        return self.fit(survey).path

    def fit(self, survey: Survey) -> Fit:
        """Return the path for one photo, with the amount, side and zoom that were chosen."""
        target = self._target(survey)
        pivot = target.pivot if target else AHEAD
        inside = self.crop or (self._finished and survey.bordered)
        automatic = self.amount == "auto" or (self._finished and self.amount is None)
        keeps_whole = automatic and self.preset is not None

        def aimed(lean: float, share: float) -> CameraPath:
            amount = self._amount(survey, pivot, share)
            path = self._uncropped(survey, pivot, amount, lean)
            if target and self._move and self._move.axis[2]:  # a push or a zoom
                held = target.held_point(path, top_first=not keeps_whole)
                return self._uncropped(survey, held, amount, lean)
            return path

        def holds(lean: float, share: float) -> bool:
            path = aimed(lean, share).resampled(MOST_FRAMES)
            if target or inside:
                crop = Crop.of(path, target, survey, inside)
                if keeps_whole and not crop.keeps_target:
                    crop = crop if self.crop else crop.widened(survey)
                    if share > LEAST_FOR_SUBJECT or crop.side > MOST_ZOOM_OUT:
                        return False
                if crop.side < 1 / MOST_ZOOM:
                    return False
                path = crop.shifted(path, survey.aspect).zoomed(1 / crop.side)
            frames = Cameras.along(path, survey.aspect)
            return Invented.in_frames(frames, self._fov, survey).load.max() <= SAFE_LOAD

        either_side = self.preset is not None and PRESETS[self.preset].either_side
        share, lean = best_move(holds, either_side) if automatic else (1.0, 0.0)
        path, zoom = aimed(lean, share), None
        if target or inside:
            crop = Crop.of(path, target, survey, inside)
            if keeps_whole and not crop.keeps_target and not self.crop:
                crop = crop.widened(survey, MOST_ZOOM_OUT)
                zoom = 1 / crop.side
            path = crop.shifted(path, survey.aspect)
            zoom = zoom or (least_zoom(path, survey) if inside else None)
        return Fit(
            path.zoomed(zoom or 1).simplest(survey.aspect),
            self._amount(survey, pivot, share) if automatic else None,
            self._move.kind if self._move else "travel",
            ("right" if lean > 0 else "left") if lean else None,
            zoom,
        )

    @property
    def _finished(self) -> bool:
        return self.preset is not None or self.ken_burns is not None

    @property
    def _move(self) -> Move | None:
        """The named move that the shot is made of, if any."""
        return PRESETS[self.preset].move if self.preset else MOVES.get(self.move or "")

    @property
    def _fov(self) -> float:
        own = DEFAULT_FOV if self.path is None else self.path.photo_fov
        return own if self.fov is None else self.fov

    def _target(self, survey: Survey) -> Target | None:
        if self.aim is None and self.preset is None:
            return None
        if self.aim is None or self.aim == "subject":
            subject = subject_in(survey)
        else:
            subject = subject_in(survey).aimed_at(self.aim) if self.preset else Subject(self.aim)
        aspect = self.aspect or (self.path and self.path.aspect) or survey.aspect
        return Target.of(subject, survey, self._fov, aspect)

    def _amount(self, survey: Survey, pivot: Point, share: float = 1.0) -> float:
        """Return the user's amount, or else that share of the default for this lens and aim."""
        if self.amount is not None and self.amount != "auto":
            return self.amount
        if (move := self._move) is None:
            return share * KEN_BURNS_TRAVEL
        amount = PRESETS[self.preset].amount if self.preset else move.default_amount
        share *= move.scale_for(self._fov)
        if self.preset:
            # A preset does the same to a near subject as to a far one. An orbit or a dolly zoom
            # already travels in proportion to the distance, so it only needs the limit.
            share *= min(pivot[2], FARTHEST_AIM) / (1 if move.kind == "travel" else pivot[2])
            if move.kind == "travel" and move.axis[0] and self.aspect:
                share *= float(np.clip(self.aspect / survey.aspect, SHORTEST_SLIDE, 1))
        return amount**share if move.kind in ("zoom", "dolly_zoom") else amount * share

    def _uncropped(
        self, survey: Survey, pivot: Point, amount: float, lean: float = 0.0
    ) -> CameraPath:
        """Return the path with its loop and shake, and with frames cut from the photo's middle."""
        path = self._bare(survey, pivot, amount, lean)
        path = styled(path, self.loop, self.shake, self.shake_seed, self.fps)
        return path.cropped(survey.aspect, self.aspect or path.aspect or survey.aspect)

    def _bare(self, survey: Survey, pivot: Point, amount: float, lean: float) -> CameraPath:
        if self.preset is not None:
            preset = PRESETS[self.preset]
            time = np.linspace(0, 1, self._length(preset.seconds), endpoint=not preset.loops)
            time = self._eased(time, "linear" if preset.loops else "ease_in_out")
            return paths.of_moves(preset.progress(time, lean), amount, pivot, self._fov)
        if self.ken_burns is not None:
            what = "The amount of Ken Burns, in median depths,"
            check_range(what, amount, 0, MAX_TRAVEL, "amount")
            time = self._eased(np.linspace(0, 1, self._length(KEN_BURNS_SECONDS)), "ease_in_out")
            aspect = self.aspect or survey.aspect
            return paths.ken_burns(self.ken_burns, time, amount, survey, aspect, self._fov)
        if self.move is not None:
            time = self._eased(np.linspace(0, 1, self._length() or DEFAULT_FRAMES), "linear")
            if self.centred:
                time -= time[paths.nearest_to_middle(time[:, None])]
            return paths.of_moves({self.move: time}, amount, pivot, self._fov)
        if self.path is None:
            path = from_keyframes(self.keyframes or "", fov=self._fov, pivot=pivot)
        else:
            path = self.path if self.fov is None else self.path.with_fov(self.fov)
        path = path.fitted().resampled(self._length() or len(path)).reframed()
        return paths.centred(path) if self.centred else path

    def _length(self, default_seconds: float | None = None) -> int:
        """Return the number of frames, or 0 if the plan gives no length and there is no default."""
        if self.frames is not None:
            check_frames(self.frames)
            return self.frames
        seconds = default_seconds if self.duration is None else self.duration
        return 0 if seconds is None else frames_in(seconds, self.fps)

    def _eased(self, time: np.ndarray, default: str) -> np.ndarray:
        return EASINGS[self.easing or default](time)
