"""Cuts clips from ordinary videos. They have no camera path, and teach a model scene motion."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
from av.container import InputContainer
from torch import Tensor
from tqdm import tqdm

from camvig_core.clip import FRAMES, SIZE, SPAN
from camvig_core.errors import CamViGError
from camvig_core.image.flow import small_picture, track
from camvig_core.video_reading import frame_pixels, open_video

from ..run.workers import on_all_cores
from .shards import KEY_SIZE, PHOTO_SIZE, Clip, TrainingData
from .splits import ClipSource

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv")
HELD_OUT_EVERY = 10
TRIES_FOR_MOTION = 12
"""Random moments that are tried before one with little motion is accepted."""
MOST_TRIES = 100
"""Random moments that are tried for one with no cut and no damage."""
SEEK_MARGIN = 30
"""Frames by which to seek early, since some containers seek by decoding time."""
UNINDEXED_FORMATS = ("mpegts", "mpeg")
"""A seek in these does not go back to a key frame."""
CUT_THRESHOLD = 40
"""The mean change between two frames, out of 255, above which there is a cut."""
TRACKING_DRIFT = 1 / SIZE
"""Flow under one pixel may be the tracker's error."""
NOISE_LEVEL = 8
"""Out of 255. A pixel that changes less is taken to be still."""
LEAST_MOVING_SHARE = 0.01
"""A clip in which a smaller share of the pixels changes counts as frozen."""


@dataclass(frozen=True)
class Footage:
    """A range of a video's frames, indexed so that any of them can be sought."""

    file: Path
    timestamps: np.ndarray
    """Their presentation times, in the stream's units."""
    seek_offsets: np.ndarray
    """How long before each to seek, so that it can be decoded; 0 to read from the file's start."""
    stride: int
    """Frames of the video to a frame of a clip."""

    @property
    def span(self) -> int:
        return (FRAMES - 1) * self.stride + 1

    def part(self, frames: slice) -> "Footage":
        return replace(
            self, timestamps=self.timestamps[frames], seek_offsets=self.seek_offsets[frames]
        )

    def window(self, first: int) -> Iterator[np.ndarray]:
        """Yield up to 17 upright (H, W, 3) uint8 frames, starting at frame number `first`."""
        with _opened(self.file) as container:
            start = int(self.timestamps[first])
            if offset := int(self.seek_offsets[first]):
                container.seek(start - offset, stream=container.streams.video[0])
            onward = (frame for frame in container.decode(video=0) if (frame.pts or 0) >= start)
            for frame in islice(onward, 0, self.span, self.stride):
                yield frame_pixels(frame)


@dataclass(frozen=True)
class VideoSource(ClipSource):
    """`path` is a video, or a folder with videos at any depth."""

    clips: int = 1000
    fps: float = 12.0
    """About how many of a clip's frames fall in a second of video."""

    def check(self) -> None:
        self.footage()

    def inputs(self) -> list[Path]:
        if not self.location.is_dir():
            return [self.location]
        found = self.location.rglob("[!.]*")
        return sorted(file for file in found if file.suffix.lower() in SUFFIXES)

    def footage(self) -> tuple[list[Footage], list[Footage]]:
        """Return the footage to train on and the footage that is held out.

        Every tenth video is held out. With under ten videos, the end of each one is.
        """
        if self.fps < 0.001:
            raise CamViGError(f"fps must be at least 0.001, not {self.fps:g}.")
        files = self.inputs()
        if not files:
            raise CamViGError(f"{self.location} holds no videos ({' '.join(SUFFIXES)}).")
        if len(files) >= HELD_OUT_EVERY:
            train = list(on_all_cores(partial(_indexed, fps=self.fps, least_clips=1), files))
            held_out = train[::HELD_OUT_EVERY]
            del train[::HELD_OUT_EVERY]
            return train, held_out
        train, held_out = [], []
        for video in (_indexed(file, self.fps, 2) for file in files):
            end = max(video.span, len(video.timestamps) // HELD_OUT_EVERY)
            train.append(video.part(slice(-end)))
            held_out.append(video.part(slice(-end, None)))
        return train, held_out

    def build(self, folder: Path, seed: int) -> TrainingData:
        splits = self.footage()

        def make(rng: np.random.Generator, count: int, held_out: bool) -> list[Clip]:
            return [cut_clip(splits[held_out], rng, self.whole) for _ in range(count)]

        return self.write(folder, seed, make)


def cut_clip(videos: list[Footage], rng: np.random.Generator, whole: bool) -> Clip:
    """Cut a random crop of a random moment with no cut in it, and if possible with some motion."""
    best: tuple[float, np.ndarray, np.ndarray] | None = None
    for tried in range(MOST_TRIES):
        if best and tried >= TRIES_FOR_MOTION:
            break
        video = videos[rng.integers(len(videos))]
        try:
            pictures = list(_random_crops(video, rng))
        except CamViGError as error:
            # Stopping would waste the clips so far, as removing the file changes the cache's key.
            _say_once(f"{error} The damaged part is left out.")
            continue
        frames = np.array([small_picture(picture, (SIZE, SIZE)) for picture in pictures], np.int16)
        if (
            len(frames) < FRAMES
            or np.abs(np.diff(frames, axis=0)).mean((1, 2, 3)).max() > CUT_THRESHOLD
        ):
            continue
        moving = float((_change(frames) > 3 * NOISE_LEVEL).mean())
        if best is None or moving > best[0]:
            best = moving, pictures[0], frames.astype(np.uint8)
        if moving > LEAST_MOVING_SHARE:
            break
    if best is None:
        raise CamViGError(
            f"Found no {FRAMES} undamaged frames without a cut in {video.file}; raise fps."
        )
    _, photo, frames = best
    factor = SIZE // KEY_SIZE
    flow = (
        _without_drift(track(frames), frames)[::SPAN]
        .reshape(-1, KEY_SIZE, factor, KEY_SIZE, factor, 2)
        .mean((2, 4))
    )
    if not whole:
        frames = np.array([small_picture(key, (KEY_SIZE, KEY_SIZE)) for key in frames[::SPAN]])
    return Clip(torch.from_numpy(photo), torch.from_numpy(frames), flow)


@cache
def _say_once(line: str) -> None:
    tqdm.write(line)


def _random_crops(video: Footage, rng: np.random.Generator) -> Iterator[np.ndarray]:
    share, corner = rng.uniform(0.6, 1, 2), rng.random(2)
    for frame in video.window(int(rng.integers(len(video.timestamps) - video.span + 1))):
        height, width = np.ceil(share * frame.shape[:2]).astype(int)
        top, left = (corner * (1 - share) * frame.shape[:2]).astype(int)
        crop = frame[top : top + height, left : left + width]
        yield small_picture(crop, (PHOTO_SIZE, PHOTO_SIZE))


def _change(frames: np.ndarray) -> np.ndarray:
    """Return each pixel's largest change from frame 0, ignoring changes of exposure."""
    change = frames[1:].astype(np.float32) - frames[0]
    return np.abs(change - np.median(change[:, ::4, ::4], (1, 2), keepdims=True)).max((0, 3))


def _without_drift(flow: Tensor, frames: np.ndarray) -> Tensor:
    """If the camera is fixed, zero the flow of pixels that never change.

    Tracking drifts on blank walls. The camera counts as fixed if much of the texture is at rest.
    """
    resting = flow.norm(dim=3).amax(0).numpy() < TRACKING_DRIFT
    edges = np.hypot(*np.gradient(frames[0].mean(2)))
    fixed = edges[resting].sum() > 0.3 * edges.sum()
    still = cv2.blur(_change(frames), (5, 5)) < NOISE_LEVEL
    return flow * torch.from_numpy(~still)[..., None] if fixed else flow


def _indexed(file: Path, fps: float, least_clips: int) -> Footage:
    """Index and check a video. This reads every packet, but decodes only the two ends."""
    with _opened(file) as container:
        stream = container.streams.video[0]
        packets = [
            (
                packet.dts if packet.pts is None else packet.pts,
                packet.is_keyframe,
                packet.is_corrupt,
            )
            for packet in container.demux(stream)
            if packet.size
        ]
        timestamps = np.sort([stamp for stamp, _, _ in packets if stamp is not None])
        # A container may count a few frames that an edit list leaves out.
        if any(corrupt for _, _, corrupt in packets) or len(packets) < 0.9 * stream.frames:
            raise CamViGError(f"The video {file} is damaged or cut short.")
        if len(timestamps) < len(packets):
            raise CamViGError(f"The video {file} has no timestamps; convert it to mp4.")
        reached = np.arange(len(timestamps))
        if container.format.name in UNINDEXED_FORMATS:
            keys = np.isin(timestamps, np.array([stamp for stamp, key, _ in packets if key]))
            reached = np.maximum.accumulate(reached * keys)
        seek_offsets = np.where(
            reached > SEEK_MARGIN, timestamps - timestamps[(reached - SEEK_MARGIN).clip(0)], 0
        )
        video = Footage(
            file, timestamps, seek_offsets, max(1, round((stream.average_rate or fps) / fps))
        )
    if len(timestamps) < least_clips * video.span:
        raise CamViGError(
            f"The video {file} has {len(timestamps)} frames and needs {least_clips * video.span}."
        )
    if next(video.window(0), None) is None:
        raise CamViGError(f"The video {file} has no frame that can be decoded.")
    list(video.window(len(timestamps) - 1))
    return video


@contextmanager
def _opened(file: Path) -> Iterator[InputContainer]:
    with open_video(file) as container:
        if not container.streams.video:
            raise CamViGError(f"{file} has no video in it.")
        yield container
