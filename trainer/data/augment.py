"""Data augmentation for a transformer over MAGVIT tokens: flipped clips, and lagging context."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from camvig_core.clip import CODE_BITS
from camvig_core.models.tokenizers import lfq

from .shards import ClipSet, Layout, Record, Records

MIRRORED, BACKWARDS, UPSIDE_DOWN = 1, 2, 4


class FlippedClips(ClipSet):
    """A set of clips, mirrored, reversed in time or upside down, by the bits of `flips`.

    Only the frames and cameras are flipped, which is all that MAGVIT's tokens need. A reversed
    clip keeps its unit of distance, the median depth of what is now its last frame.
    """

    def __init__(self, clips: ClipSet, flips: int) -> None:
        super().__init__(clips.folder, len(clips.files))
        self.flips = flips

    def read(self, index: int, name: str) -> Tensor:
        x = super().read(index, name)
        time, down, across = (bool(self.flips & it) for it in (BACKWARDS, UPSIDE_DOWN, MIRRORED))
        if name == "frames":
            return x.flip([axis for axis, flipped in enumerate((time, down, across)) if flipped])
        if name == "poses":
            signs = 1 - 2.0 * torch.tensor([across, down, False, False])
            return (x[-1].inverse() @ x.flip(0) if time else x) * signs * signs[:, None]
        return x.flip(0) if time and name == "focal" else x

    def _derived(
        self, name: str, layout: Layout, make: Callable[[range], list[Record]], on_device: bool
    ) -> Records:
        return super()._derived(f"{name}-flipped-{self.flips}", layout, make, on_device)


def with_flips(sets: list[ClipSet], symmetries: int) -> list[ClipSet]:
    """Return each set in that many of its eight flipped forms, the original included."""
    return sets + [FlippedClips(clips, flips) for flips in range(1, symmetries) for clips in sets]


def lagging(photo: Tensor, video: Tensor, share: float, rng: np.random.Generator) -> Tensor:
    """Return the (4, 256) video tokens with a share of their bits held at their previous value.

    In a slow move each bit is likelier to stay than to change, so sampled tokens fall behind the
    camera. A model that has seen only true context takes that for a slow scene, and stops moving.
    """
    held = lfq.to_tokens(torch.from_numpy(share - rng.random((*video.shape, CODE_BITS))))
    frames = [photo]
    for true, stays in zip(video, held, strict=True):
        frames.append(frames[-1] & stays | true & ~stays)
    return torch.stack(frames[1:])
