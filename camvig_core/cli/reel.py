"""Joining clips into a reel with dissolves, a frame at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

import cv2
import numpy as np
import torch
from torch import Tensor

from ..image.raster import Shape, blur, resize, scaled, shape_of
from ..video_reading import VideoFile

BACKDROP_SIDE = 48
BACKDROP_BRIGHTNESS = 0.6


class Reel:
    """The joined clips' (H, W, 3) uint8 frames, at the size that most of the clips have."""

    def __init__(self, clips: Sequence[VideoFile], dissolve_frames: int) -> None:
        """A dissolve takes at most half of either clip."""
        shapes = [(clip.shape[1], clip.shape[2]) for clip in clips]
        self.shape, self._clips = (
            max(shapes, key=lambda each: (shapes.count(each), each[0] * each[1])),
            clips,
        )
        self._overlaps = [
            min(dissolve_frames, len(a) // 2, len(b) // 2) for a, b in pairwise(clips)
        ]

    def __len__(self) -> int:
        return sum(map(len, self._clips)) - sum(self._overlaps)

    def __iter__(self) -> Iterator[Tensor]:
        leaving: Iterator[np.ndarray] = iter(())
        overlaps = pairwise([0, *self._overlaps, 0])
        for clip, (before, after) in zip(self._clips, overlaps, strict=True):
            frames = (_fitted(torch.from_numpy(each.copy()), self.shape) for each in clip)
            for number, (old, new) in enumerate(zip(leaving, frames, strict=False), 1):
                share = number / (before + 1)
                yield torch.from_numpy(cv2.addWeighted(old, 1 - share, new, share, 0))
            yield from map(torch.from_numpy, islice(frames, len(clip) - before - after))
            leaving = frames


def _fitted(frame: Tensor, shape: Shape) -> np.ndarray:
    """Fit a whole frame into `shape`, over a blurred copy of itself that fills the rest."""
    if shape_of(frame) == shape:
        return frame.numpy()
    least, most = sorted(np.divide(shape, shape_of(frame)))
    small = resize(frame, scaled(shape_of(frame), BACKDROP_SIDE / min(shape_of(frame))))
    small = small[_middle(scaled(shape, len(small) / len(frame) / most), shape_of(small))]
    result = resize((blur(small.float(), 2) * BACKDROP_BRIGHTNESS).byte(), shape)
    inner = scaled(shape_of(frame), least)
    result[_middle(inner, shape)] = resize(frame, inner)
    return result.numpy()


def _middle(inner: Shape, outer: Shape) -> tuple[slice, ...]:
    starts = [max(0, (whole - part) // 2) for part, whole in zip(inner, outer, strict=True)]
    return tuple(slice(start, start + part) for start, part in zip(starts, inner, strict=True))
