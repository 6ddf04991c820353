"""Writing videos, a frame at a time: mp4, webp, gif, or a folder of PNGs."""

import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from PIL import Image
from torch import Tensor

from .atomic import replacing
from .errors import CamViGError
from .photo import to_bytes

DEFAULT_FPS = 24.0
MAX_FPS = 240
MAX_GIF_FPS = 50  # players slow down frames shorter than two hundredths of a second
MAX_SIDE = 16_383  # WebP's limit, and one under x264's

_ENCODERS = {".mp4": "libx264", ".webp": "libwebp_anim", ".gif": "gif"}
_OUR_FRAME = re.compile(r"frame_\d{5,}\.png")


def check_output(file: str | Path, size: tuple[int, int], fps: float = DEFAULT_FPS) -> None:
    """Refuse what `write_video` would, so that a caller can ask before making any frames."""
    file = Path(file)
    suffix = file.suffix.lower()
    if suffix and suffix not in _ENCODERS:
        raise CamViGError(f"Cannot write {file}: name an .mp4, .webp or .gif file, or a folder.")
    fastest = MAX_GIF_FPS if suffix == ".gif" else MAX_FPS
    if not 0.1 <= fps <= fastest:
        raise CamViGError(f"The frame rate of {file} must be from 0.1 to {fastest}, not {fps:g}.")
    if max(size) > MAX_SIDE:
        raise CamViGError(f"A video's sides are at most {MAX_SIDE} pixels, not {max(size)}.")
    try:
        _check_place(file)
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror}.") from None


def write_video(
    file: str | Path, frames: Iterable[Tensor], fps: float = DEFAULT_FPS, crf: int = 18
) -> None:
    """Stream (H, W, 3) frames, uint8 or 0..1, to `file`; a name with no extension is a folder.

    Nothing appears at `file` unless every frame was written. `crf` is for mp4.
    """
    try:
        with replacing(file) as draft:
            pictures: Iterator[np.ndarray] = map(to_bytes, frames)
            first = next(pictures, None)
            if first is None:
                raise CamViGError("A video needs at least one frame.")
            size = first.shape[1], first.shape[0]
            check_output(file, size, fps)
            pictures = chain([first], pictures)
            if suffix := Path(file).suffix.lower():
                _encode(draft, suffix, pictures, size, fps, crf)
            else:
                draft.mkdir()
                for index, picture in enumerate(pictures):
                    Image.fromarray(picture).save(draft / f"frame_{index:05}.png", compress_level=1)
    except (OSError, av.FFmpegError) as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None


def _check_place(file: Path) -> None:
    home = next(filter(Path.exists, file.absolute().parents), file)
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise CamViGError(f"Cannot write {file}: {home} is not a folder that you can write to.")
    if file.exists() and file.is_dir() == bool(file.suffix):
        other = "folder" if file.suffix else "file"
        raise CamViGError(f"Cannot write {file}: a {other} has that name.")
    # A folder is replaced whole, so it must hold nothing but an earlier run's frames.
    if file.is_dir() and not all(_OUR_FRAME.fullmatch(entry.name) for entry in file.iterdir()):
        raise CamViGError(f"The folder {file} holds other files; name a new or empty one.")


def _encode(
    file: Path,
    suffix: str,
    pictures: Iterable[np.ndarray],
    size: tuple[int, int],
    fps: float,
    crf: int,
) -> None:
    muxing = {"movflags": "+faststart"} if suffix == ".mp4" else {"loop": "0"}
    with av.open(str(file), "w", format=suffix[1:], container_options=muxing) as container:
        stream = container.add_stream(_ENCODERS[suffix], Fraction(fps).limit_denominator(1001))
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height = size
        if suffix == ".mp4":
            frames = _for_h264(stream, pictures, crf)
        elif suffix == ".gif":
            frames = _for_gif(stream, pictures)
        else:
            stream.pix_fmt, stream.options = "bgra", {"quality": "85"}
            frames = (av.VideoFrame.from_ndarray(picture, "rgb24") for picture in pictures)
        for frame in chain(frames, [None]):
            container.mux(stream.encode(frame))


def _for_h264(
    stream: av.VideoStream, pictures: Iterable[np.ndarray], crf: int
) -> Iterator[av.VideoFrame]:
    # Halved chroma plays everywhere, but needs even sides.
    layout = "yuv444p" if stream.width % 2 or stream.height % 2 else "yuv420p"
    stream.pix_fmt, stream.options = layout, {"crf": str(crf), "preset": "veryfast"}
    codec = stream.codec_context
    codec.thread_type = "AUTO"
    # Untagged, players guess the matrix from the size. This says BT.709, studio range, sRGB curve.
    codec.colorspace, codec.color_primaries, codec.color_range, codec.color_trc = 1, 1, 1, 13
    return (
        av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
            format=layout, dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        for picture in pictures
    )


def _for_gif(stream: av.VideoStream, pictures: Iterable[np.ndarray]) -> Iterator[av.VideoFrame]:
    stream.pix_fmt = "pal8"
    palette = None
    for picture in pictures:
        image = Image.fromarray(picture)
        # The first frame's colours serve throughout: a palette for each frame would flicker.
        palette = palette or image.quantize(255)
        argb = np.full((256, 4), 255, np.uint8)
        colours = np.reshape(palette.getpalette() or [], (-1, 3))
        argb[: len(colours), 1:] = colours
        indices = np.asarray(image.quantize(palette=palette))
        yield av.VideoFrame.from_ndarray((indices, argb), "pal8")  # type: ignore[arg-type]
