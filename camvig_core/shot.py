"""What the pipeline returns: a video drawn frame by frame, or whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .finish import Finisher, Frame


@dataclass(frozen=True)
class Video:
    frames: Tensor
    """(T, H, W, 3) in 0..1."""
    native: Tensor
    """(17, 128, 128, 3) straight from the detokenizer."""
    revealed: Tensor
    """(T, H, W) 1 where the photo had no pixels."""
    depth: Tensor
    """(H, W) in 0..1; near is bright."""
    tokens: Tensor
    """(5, 16, 16)"""


class Shot:
    """A generated clip whose frames are rendered one by one as they are asked for."""

    def __init__(self, tokens: Tensor, native: Tensor, finisher: Finisher) -> None:
        self.tokens, self.native, self.size = tokens.cpu(), native.cpu(), finisher.size
        self._finisher = finisher

    @property
    def depth(self) -> Tensor:
        return self._finisher.depth.cpu()

    def __len__(self) -> int:
        return len(self._finisher)

    def __iter__(self) -> Iterator[Frame]:
        return iter(self._finisher)

    def collected(self, drawn: Callable[[int, Frame], None]) -> Video:
        """`drawn` is told how many frames are done, and the latest."""
        self._finisher.require_memory(kept_frames=len(self))
        revealed = torch.empty(len(self), *self.size[::-1])
        frames = torch.empty(*revealed.shape, 3)
        for index, frame in enumerate(self):
            frames[index].copy_(frame.pixels).div_(255)
            revealed[index].copy_(frame.revealed)
            drawn(index + 1, frame)
        return Video(frames, self.native, revealed, self.depth, self.tokens)
