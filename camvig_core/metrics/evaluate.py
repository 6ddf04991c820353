"""FlowEval: judge a video from any generator against a camera path, a reference video, or both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from torch import Tensor

from ..camera.limits import check_aspect
from ..camera.path import CameraPath
from ..clip import SIZE
from ..errors import CamViGError
from ..image.flow import small_picture, steps
from ..io.photo import HIGHEST_VALUE, LOWEST_VALUE
from . import pictures
from .flow import flow_errors
from .obedience import (
    FLAT,
    STILL,
    TRAVEL,
    TURN,
    ZOOM,
    Obedience,
    is_dolly_zoom,
    judge,
    shows_a_part,
)

LONG_SIDE = 480
"""Corners are tracked in frames of this size."""
MAX_FRAMES = 10_000
SMALLEST_SIDE = 32


class Frames(Protocol):
    """A (T, H, W, 3) array, or anything that gives its frames in turn, as a `VideoFile` does."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Tensor | np.ndarray]: ...


@dataclass(frozen=True)
class Evaluation:
    numbers: dict[str, float]
    """With a path: direction_agreement, speed, rotation_error and parallax, NaN where the verdict
    is `unclear`. With a reference: total_flow_mse and mean_flow_mse."""
    verdict: str | None
    """With a path: `obeyed`, `partly`, `disobeyed` or `unclear`."""
    report: str
    flow_picture: Tensor
    plot: Tensor
    """Both are (H, W, 3) in 0..1."""


def evaluate(
    frames: Frames,
    path: CameraPath | None = None,
    reference: Frames | None = None,
    progress: Callable[[int, int], None] | None = None,
    aspect: float | None = None,
) -> Evaluation:
    """Judge a video against a path, a reference video, or both.

    A path of another length is stretched over the video. `progress` may raise to cancel. `aspect`
    is the true width over height of frames that were squashed, as a native clip's are.
    """
    if path is None and reference is None:
        raise CamViGError(
            "There is nothing to compare with.", "give a {path}", "give a {reference}"
        )
    videos = {"video": frames} | ({} if reference is None else {"reference": reference})
    for name, video in videos.items():
        _check(name, video)
    aspect = frames.shape[2] / frames.shape[1] if aspect is None else aspect
    check_aspect(aspect)
    total = sum(len(video) - 1 for video in videos.values())
    total += 0 if path is None else len(frames) - 1
    counter = iter(range(1, total + 1))

    def stepped() -> None:
        if progress:
            progress(next(counter), total)

    flows, drifts = {}, {}
    for name, video in videos.items():
        flows[name], drifts[name] = np.zeros((SIZE, SIZE, 2), np.float32), [np.zeros(2)]
        for step in steps(video, (SIZE, SIZE)):
            flows[name] += SIZE * step
            drifts[name].append(flows[name].mean((0, 1)))
            stepped()

    numbers: dict[str, float] = {}
    sections, verdict = [], None
    if path is not None:
        asked = path.cropped(aspect, aspect).resampled(len(frames))
        result = judge(grey_frames(frames, aspect), asked, aspect, stepped)
        names = ("direction_agreement", "speed", "rotation_error", "parallax")
        numbers |= {name: getattr(result, name) for name in names}
        sections.append(_path_report(result, path, len(frames)))
        verdict, plot = result.verdict, _path_plot(result)
    else:
        plot = _reference_plot(np.array(drifts["video"]), np.array(drifts["reference"]))
    if reference is not None:
        errors = flow_errors(flows["video"], flows["reference"])
        numbers |= dict(zip(("total_flow_mse", "mean_flow_mse"), errors, strict=True))
        frozen = float(np.mean(flows["reference"] ** 2))
        sections.append(_reference_report(*errors, frozen, len(frames), len(reference)))
    titled = {f"total flow of the {name}": flow for name, flow in flows.items()}
    picture = pictures.flow_picture(titled, aspect)
    return Evaluation(numbers, verdict, "\n\n".join(sections), picture, plot)


def _check(name: str, video: Frames) -> None:
    if len(video.shape) != 4 or video.shape[3] not in (1, 3, 4):
        raise CamViGError(f"The {name} must be [T, H, W, 3] frames, not {list(video.shape)}.")
    if not 2 <= len(video) <= MAX_FRAMES:
        raise CamViGError(f"The {name} must have 2 to {MAX_FRAMES} frames, not {len(video)}.")
    if min(video.shape[1:3]) < SMALLEST_SIDE:
        raise CamViGError(f"The {name} is too small: it needs {SMALLEST_SIDE} pixels a side.")
    if isinstance(video, Tensor | np.ndarray):
        low, high = video.min().item(), video.max().item()
        if isinstance(high, float) and (low < LOWEST_VALUE or high > HIGHEST_VALUE):
            raise CamViGError(f"The {name}'s values must lie in 0..1, not {low:g}..{high:g}.")


def grey_frames(frames: Frames, aspect: float | None = None) -> Iterator[np.ndarray]:
    """Yield grey frames at the size at which corners are tracked, stretched to `aspect`."""
    sides = np.array([frames.shape[2], frames.shape[2] / aspect if aspect else frames.shape[1]])
    # Enlarging more than twice would blur away the corners of a small clip.
    width, height = (sides * min(LONG_SIDE / sides.max(), 2)).round().clip(min=16).astype(int)
    return (cv2.cvtColor(small_picture(f, (width, height)), cv2.COLOR_RGB2GRAY) for f in frames)


def _path_report(result: Obedience, path: CameraPath, frames: int) -> str:
    lines = [f"{result.verdict.upper()}. {result.reason}"]
    if result.asked is None or result.measured is None:
        return lines[0]
    lines += [
        f"Direction agreement: {result.direction_agreement:.2f} (1 as asked, -1 the opposite)",
        f"Speed: {result.speed:.2f} (1 as asked)",
        f"Rotation error: {result.rotation_error:.1f} degrees at worst",
        f"Parallax: {result.parallax:.2f} (0 for a turn or a flat card, about 0.5 for a room)",
    ]
    if np.abs(result.asked[:, TRAVEL]).max() > STILL:
        if result.verdict != "disobeyed" and result.parallax < FLAT:
            lines.append("Near and far move alike: the scene is flat, or the picture is only slid.")
        if result.verdict != "disobeyed" and is_dolly_zoom(result.asked):
            lines.append(
                "A dolly zoom's direction is a guess, from the ground being near: the opposite one "
                "moves the picture the same way if near and far are swapped."
            )
        if path.file_units:
            lines.append("The path is in its file's units, so the length of travel is not judged.")
        elif shows_a_part(path):
            lines.append(
                "The frames show part of the photo, so the length of travel is not judged."
            )
    if result.crop > 1:
        lines.append(
            f"The video is taken to show the picture's middle, enlarged {result.crop:.1f} times, "
            "as a crop or a narrower shape gives. With the path's own lens, it does not obey."
        )
    if len(path) != frames:
        lines.append(f"The path's {len(path)} poses were spread over the video's {frames} frames.")
    return "\n".join(line for line in lines if not line.startswith("Speed: nan"))


def _reference_report(
    total: float, mean: float, frozen: float, frames: int, reference_frames: int
) -> str:
    lines = [
        f"Total-flow MSE: {total:.2f} (0 is the same motion; a frozen video scores {frozen:.2f})",
        f"Mean-flow MSE: {mean:.2f} (summed over space too, so blind to forward and back)",
        f"Both are in squared pixels at {SIZE}x{SIZE}.",
    ]
    if frames != reference_frames:
        lines.append(f"The video has {frames} frames and the reference {reference_frames}.")
    return "\n".join(lines)


def _path_plot(result: Obedience) -> Tensor:
    if result.frames is None or result.asked is None or result.measured is None:
        return pictures.notice(result.reason)
    both = np.stack([result.asked, result.measured])
    travel, turn = both[..., TRAVEL], np.degrees(both[..., TURN][..., [1, 0, 2]])
    # Travel and turn on matching scales, so that a small error in one does not look large.
    least_range = max(np.abs(travel).max(), np.radians(np.abs(turn).max()), 0.02)
    panels = [
        pictures.Panel(
            "travel, in median depths", ("right", "down", "forward"), travel, least_range
        ),
        pictures.Panel("turn, in degrees", ("pan", "tilt", "roll"), turn, np.degrees(least_range)),
    ]
    if np.abs(result.asked[:, ZOOM]).max() > 1e-3:
        panels.append(
            pictures.Panel("zoom, in percent", ("zoom",), 100 * np.expm1(both[..., ZOOM]), 5)
        )
    return pictures.plot(result.frames, panels, "lines: asked    dots: measured")


def _reference_plot(video: np.ndarray, reference: np.ndarray) -> Tensor:
    at = np.linspace(0, len(reference) - 1, len(video))
    wanted = np.column_stack([np.interp(at, range(len(reference)), axis) for axis in reference.T])
    title = f"mean flow so far, in pixels at {SIZE}x{SIZE}"
    panel = pictures.Panel(title, ("right", "down"), np.stack([wanted, video]), 2)
    return pictures.plot(np.arange(len(video)), [panel], "lines: reference    dots: video")
