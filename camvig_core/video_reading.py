"""Reading a video file, or a folder of pictures, a frame at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import av
import numpy as np
import torch
from PIL import Image, ImageSequence
from torch import Tensor

from .errors import CamViGError
from .io.photo import read_photo, to_bytes, to_tensor

MAX_READ_FRAMES = 10_000

_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")


class VideoFile:
    """The upright (H, W, 3) uint8 frames of a video or a folder of numbered pictures.

    Every pass over them reads the file again, so that only one frame is ever in memory.
    """

    def __init__(self, file: str | Path) -> None:
        self.file = Path(file)
        with self._blamed():
            count = sum(1 for _ in islice(_stored_frames(self.file), MAX_READ_FRAMES + 1))
            if count > MAX_READ_FRAMES:
                raise CamViGError(f"{file} has over {MAX_READ_FRAMES} frames; cut it shorter.")
            if not count:
                raise CamViGError(f"{file} holds no video frames.")
            self.shape = (count, *next(map(_pixels, _stored_frames(self.file))).shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        with self._blamed():
            for index, frame in enumerate(map(_pixels, _stored_frames(self.file))):
                if frame.shape != self.shape[1:]:
                    raise CamViGError(f"Frame {index} of {self.file} has another size.")
                yield frame

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            why = error.strerror or error
            raise CamViGError(f"Cannot read the video {self.file}: {why}.") from None


def read_video(file: str | Path) -> Tensor:
    """A short video whole, as (T, H, W, 3) in 0..1."""
    return torch.from_numpy(np.stack(list(VideoFile(file)))) / 255


def _stored_frames(file: Path) -> Iterator[Path | Image.Image | av.VideoFrame]:
    """Not yet as pixels, so that counting them is quick."""
    if file.is_dir():
        pictures = [entry for entry in file.glob("[!.]*") if entry.suffix.lower() in _PICTURES]
        yield from sorted(pictures, key=numbers_in_order)
    elif file.suffix.lower() == ".webp":  # FFmpeg writes animated WebP but cannot read it
        with Image.open(file) as image:
            yield from ImageSequence.Iterator(image)
    else:
        # An open file, because FFmpeg takes a name with a colon for a protocol.
        with file.open("rb") as handle, av.open(handle, "r") as container:
            yield from container.decode(video=0) if container.streams.video else ()


def _pixels(frame: Path | Image.Image | av.VideoFrame) -> np.ndarray:
    if isinstance(frame, av.VideoFrame):
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
    return to_bytes(read_photo(frame) if isinstance(frame, Path) else to_tensor(frame))


def numbers_in_order(file: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name.lower())
