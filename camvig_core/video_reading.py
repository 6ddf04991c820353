"""Reading a video file, or a folder of pictures, a frame at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from av.container import InputContainer
from PIL import Image, ImageSequence
from torch import Tensor

from .errors import CamViGError
from .image.hdr import HLG, PQ, srgb_from_hdr
from .io.photo import read_photo, to_bytes, to_tensor
from .video_file import LENS_NOTE

MAX_READ_FRAMES = 10_000

_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".bmp")
# Before version 19, which needs Python 3.11, PyAV refuses a video whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}


class VideoFile:
    """The upright (H, W, 3) uint8 frames of a video or a folder of numbered pictures.

    Every pass over them reads the file again, so that only one frame is ever in memory.
    """

    def __init__(self, file: str | Path) -> None:
        self.file = Path(file)
        with _blamed(self.file):
            count = sum(1 for _ in islice(_stored_frames(self.file), MAX_READ_FRAMES + 1))
            if count > MAX_READ_FRAMES:
                raise CamViGError(f"{file} has over {MAX_READ_FRAMES} frames; cut it shorter.")
            if not count:
                raise CamViGError(f"{file} holds no video frames.")
            self.shape = (count, *next(map(_pixels, _stored_frames(self.file))).shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        with _blamed(self.file):
            for index, frame in enumerate(map(_pixels, _stored_frames(self.file))):
                if frame.shape != self.shape[1:]:
                    raise CamViGError(f"Frame {index} of {self.file} has another size.")
                yield frame

    def photo_fov(self) -> float | None:
        """Return the photo's field of view, if `camvig generate` recorded it in the file."""
        if self.file.is_dir() or self.file.suffix.lower() not in (".mp4", ".mov"):
            return None
        with open_video(self.file) as container:
            found = re.fullmatch(rf"{LENS_NOTE}(\d+\.?\d*)", container.metadata.get("comment", ""))
        return float(found[1]) if found else None


def read_video(file: str | Path) -> Tensor:
    """Read all of a short video, as (T, H, W, 3) in 0..1."""
    return torch.from_numpy(np.stack(list(VideoFile(file)))) / 255


@contextmanager
def open_video(file: Path) -> Iterator[InputContainer]:
    """Open a video. A failure to open or decode it becomes a refusal that names the file."""
    # We pass an open file, because FFmpeg takes a name with a colon for a protocol.
    with _blamed(file), file.open("rb") as handle, av.open(handle, "r", **_ANY_TAGS) as container:
        yield container


def frame_pixels(frame: av.VideoFrame) -> np.ndarray:
    """Return a decoded frame as upright (H, W, 3) uint8, converted to sRGB if it is HDR."""
    if frame.color_trc in (PQ, HLG):
        signal = frame.to_ndarray(format="rgb48le")
        pixels = srgb_from_hdr(signal, frame.color_trc, frame.color_primaries)
    else:
        pixels = frame.to_ndarray(format="rgb24")
    return np.rot90(pixels, round(frame.rotation / 90))


def files_of_video(file: Path) -> list[Path]:
    """Return the files that reading a video opens: itself, or a folder's pictures in order."""
    if not file.is_dir():
        return [file]
    pictures = [entry for entry in file.glob("[!.]*") if entry.suffix.lower() in _PICTURES]
    return sorted(pictures, key=numbers_in_order)


@contextmanager
def _blamed(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, av.FFmpegError) as error:
        raise CamViGError(f"Cannot read the video {file}: {error.strerror or error}.") from None


def _stored_frames(file: Path) -> Iterator[Path | Image.Image | av.VideoFrame]:
    """Yield the frames without converting them to pixels, so that counting them is quick."""
    if file.is_dir():
        yield from files_of_video(file)
    elif file.suffix.lower() == ".webp":  # FFmpeg writes animated WebP but cannot read it
        with Image.open(file) as image:
            yield from ImageSequence.Iterator(image)
    else:
        with open_video(file) as container:
            yield from container.decode(video=0) if container.streams.video else ()


def _pixels(frame: Path | Image.Image | av.VideoFrame) -> np.ndarray:
    if isinstance(frame, av.VideoFrame):
        return frame_pixels(frame)
    return to_bytes(read_photo(frame) if isinstance(frame, Path) else to_tensor(frame))


def numbers_in_order(file: Path) -> str:
    """Return a sort key that puts room2 before room10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), file.name.lower())
