"""Reading a video file, or a folder of pictures, a frame at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageSequence
from torch import Tensor

from .errors import CamViGError
from .photo import read_photo, to_tensor

MAX_READ_FRAMES = 10_000

_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")


def read_video(file: str | Path, long_side: int | None = None) -> Tensor:
    """(T, H, W, 3) upright frames in 0..1 of a video or a folder of numbered pictures.

    Frames are shrunk to `long_side` as they are read, so a long video fits in memory.
    """
    frames: list[Tensor] = []
    try:
        for frame in _decode(Path(file)):
            if len(frames) == MAX_READ_FRAMES:
                raise CamViGError(f"{file} has over {MAX_READ_FRAMES} frames; cut it shorter.")
            frames.append(_shrunk(frame, long_side))
            if frames[-1].shape != frames[0].shape:
                raise CamViGError(f"Frame {len(frames) - 1} of {file} has another size.")
    except (OSError, av.FFmpegError) as error:
        raise CamViGError(f"Cannot read the video {file}: {error.strerror or error}.") from None
    if not frames:
        raise CamViGError(f"{file} holds no video frames.")
    return torch.stack(frames)


def _decode(file: Path) -> Iterator[Tensor]:
    if file.is_dir():
        pictures = [entry for entry in file.glob("[!.]*") if entry.suffix.lower() in _PICTURES]
        yield from map(read_photo, sorted(pictures, key=_numbers_in_order))
    elif file.suffix.lower() == ".webp":  # FFmpeg writes animated WebP but cannot read it
        with Image.open(file) as image:
            yield from map(to_tensor, ImageSequence.Iterator(image))
    else:
        # An open file, because FFmpeg takes a name with a colon for a protocol.
        with file.open("rb") as handle, av.open(handle, "r") as container:
            for frame in container.decode(video=0) if container.streams.video else ():
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield to_tensor(torch.from_numpy(upright.copy()))


def _numbers_in_order(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name.lower())


def _shrunk(frame: Tensor, long_side: int | None) -> Tensor:
    if long_side is None or max(frame.shape[:2]) <= long_side:
        return frame
    size = [max(1, round(side * long_side / max(frame.shape[:2]))) for side in frame.shape[:2]]
    small = torch.nn.functional.interpolate(frame.movedim(2, 0)[None], size, mode="area")
    return small[0].movedim(0, 2)
