"""Writing videos, a frame at a time: mp4, webp, gif, or a folder of PNGs."""

import os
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
from .frame_folder import check_folder, write_frames
from .photo import to_bytes

DEFAULT_FPS = 24.0
MAX_FPS = 240
MAX_GIF_FPS = 50  # players slow down frames shorter than two hundredths of a second
MAX_SIDE = 16_383  # WebP's limit, and one under x264's

_ENCODERS = {".mp4": "libx264", ".webp": "libwebp_anim", ".gif": "gif"}


def check_output(file: str | Path, size: tuple[int, int], fps: float = DEFAULT_FPS) -> None:
    """Refuse what `write_video` would, so that a caller can ask before making any frames."""
    if file == "":
        raise CamViGError("The output's name is empty.")
    try:
        suffix = _ending(file)
        _check_place(Path(file), as_folder=not suffix)
    except OSError as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror}.") from None
    if suffix and suffix not in _ENCODERS:
        raise CamViGError(
            f"Cannot write {file}: name an .mp4, .webp or .gif file, or end a folder's name with /."
        )
    fastest = MAX_GIF_FPS if suffix == ".gif" else MAX_FPS
    if not 0.1 <= fps <= fastest:
        raise CamViGError(f"The frame rate of {file} must be from 0.1 to {fastest}, not {fps:g}.")
    if max(size) > MAX_SIDE:
        raise CamViGError(f"A video's sides are at most {MAX_SIDE} pixels, not {max(size)}.")


def write_video(
    file: str | Path, frames: Iterable[Tensor], fps: float = DEFAULT_FPS, crf: int = 18
) -> None:
    """Stream (H, W, 3) frames, uint8 or 0..1, to `file`.

    A name with no extension, or a string that ends with a slash, is a folder. Nothing appears
    at `file` unless every frame was written. `crf` is for mp4.
    """
    try:
        pictures: Iterator[np.ndarray] = map(to_bytes, frames)
        first = next(pictures, None)
        if first is None:
            raise CamViGError("A video needs at least one frame.")
        size = first.shape[1], first.shape[0]
        check_output(file, size, fps)
        pictures = chain([first], pictures)
        if suffix := _ending(file):
            with replacing(file) as draft:
                _encode(draft, suffix, pictures, size, fps, crf)
        else:
            write_frames(Path(file), pictures)
    except (OSError, av.FFmpegError) as error:
        raise CamViGError(f"Cannot write {file}: {error.strerror or error}.") from None


def _ending(file: str | Path) -> str:
    """The extension that chooses the format, or "" for a folder, such as `take_0.5`."""
    suffix = Path(file).suffix.lower()
    if str(file).endswith(("/", os.sep)) or suffix[1:].isdigit():
        return ""
    return "" if suffix not in _ENCODERS and Path(file).is_dir() else suffix


def _check_place(file: Path, as_folder: bool) -> None:
    if file.exists() and file.is_dir() != as_folder:
        other = "file" if as_folder else "folder"
        raise CamViGError(f"Cannot write {file}: a {other} has that name.")
    home = file if file.is_dir() else next(filter(Path.exists, file.absolute().parents), file)
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise CamViGError(f"Cannot write {file}: {home} is not a folder that you can write to.")
    check_folder(file)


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
