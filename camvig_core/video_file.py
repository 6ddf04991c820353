"""Writing videos, a frame at a time: mp4, ProRes, webp, gif, or a folder of PNGs."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import chain, count
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from torch import Tensor

from .errors import CamViGError
from .io.atomic import replacing
from .io.frame_folder import check_folder, replacing_frames
from .io.outputs import check_writable, writing
from .io.photo import to_bytes

DEFAULT_FPS = 24.0
MAX_FPS = 240
MAX_GIF_FPS = 50  # players slow down frames shorter than two hundredths of a second
MAX_SIDE = 16_383  # WebP's limit, and one under x264's
LENS_NOTE = "CamViG photo_fov="
QUEUED_PIXELS = 16_000_000
"""Frames wait for their encoder up to this many pixels, which is over one batch from a GPU."""

_ENCODERS = {".mp4": "libx264", ".mov": "prores_ks", ".webp": "libwebp_anim", ".gif": "gif"}
_HOLD_ALPHA = (".mov", ".webp", "")

_Convert = Callable[[np.ndarray], av.VideoFrame]
_Write = Callable[[np.ndarray], None]


def check_output(
    file: str | Path, size: tuple[int, int], fps: float = DEFAULT_FPS, alpha: bool = False
) -> None:
    """Refuse what `write_video` would, so that a caller can ask before making any frames."""
    if file == "":
        raise CamViGError("The output's name is empty.")
    with writing(file):
        suffix = _ending(file)
        check_writable(Path(file), as_folder=not suffix)
        check_folder(Path(file))
    if suffix and suffix not in _ENCODERS:
        raise CamViGError(
            f"Cannot write {file}: name an .mp4, .mov, .webp or .gif file, or end a folder's name "
            "with /."
        )
    if alpha and suffix not in _HOLD_ALPHA:
        raise CamViGError(
            f"{file} cannot hold soft transparency.",
            "name a .mov or .webp file or a folder",
            "leave {alpha} off",
        )
    fastest = MAX_GIF_FPS if suffix == ".gif" else MAX_FPS
    if not 0.1 <= fps <= fastest:
        raise CamViGError(
            f"The frame rate of {file} must be from 0.1 to {fastest}, not {fps:g}.", setting="fps"
        )
    if max(size) > MAX_SIDE:
        raise CamViGError(f"A video's sides are at most {MAX_SIDE} pixels, not {max(size)}.")


def write_video(
    file: str | Path, frames: Iterable[Tensor], fps: float = DEFAULT_FPS, crf: int = 18
) -> None:
    """Stream frames, uint8 or 0..1, to `file`: (H, W) grey, (H, W, 3), or (H, W, 4) with alpha.

    A name with no extension, or a string that ends with a slash, is a folder. Nothing appears
    at `file` unless every frame was written. `crf` is for mp4.
    """
    write_videos([file], ([frame] for frame in frames), fps, crf)


def write_videos(
    files: Sequence[str | Path],
    frames: Iterable[Sequence[Tensor]],
    fps: float = DEFAULT_FPS,
    crf: int = 18,
    photo_fov: float | None = None,
) -> None:
    """Write several videos in one pass. Each item of `frames` has one picture for each file.

    No file appears until all are complete. An .mp4 or .mov records `photo_fov`, for `camvig eval`.
    """
    moments = (list(map(to_bytes, pictures)) for pictures in frames)
    first = next(moments, None)
    if first is None:
        raise CamViGError("A video needs at least one frame.")
    for file, picture in zip(files, first, strict=True):
        check_output(file, (picture.shape[1], picture.shape[0]), fps, picture.shape[2:] == (4,))
    with ExitStack() as drafts, ExitStack() as encoders:
        writers = []
        for file, picture in zip(files, first, strict=True):
            for stack in (drafts, encoders):
                stack.enter_context(writing(file, av.FFmpegError))
            if suffix := _ending(file):
                draft = drafts.enter_context(replacing(file))
                encoding = _encoding(draft, suffix, picture, fps, crf, photo_fov)
                write = encoders.enter_context(encoding)
            else:
                write = drafts.enter_context(replacing_frames(Path(file)))
            writers.append(encoders.enter_context(_in_background(write)))
        for pictures in chain([first], moments):
            for file, write, picture in zip(files, writers, pictures, strict=True):
                with writing(file, av.FFmpegError):
                    write(picture)


def _ending(file: str | Path) -> str:
    """Return the extension that chooses the format, or "" for a folder, such as `take_0.5`."""
    suffix = Path(file).suffix.lower()
    if str(file).endswith(("/", os.sep)) or suffix[1:].isdigit():
        return ""
    return "" if suffix not in _ENCODERS and Path(file).is_dir() else suffix


def names_folder(file: str | Path) -> bool:
    return not _ending(file)


@contextmanager
def _in_background(write: _Write) -> Iterator[_Write]:
    """Yield a `write` that runs on its own thread, so that the next frames are drawn meanwhile.

    Its errors are raised by a later call, or when the block ends.
    """
    pool, queue = ThreadPoolExecutor(1), deque[Future[None]]()

    def enqueue(picture: np.ndarray) -> None:
        pixels = picture.shape[0] * picture.shape[1]
        while queue and (queue[0].done() or (len(queue) + 1) * pixels > QUEUED_PIXELS):
            queue.popleft().result()
        queue.append(pool.submit(write, picture.copy()))  # the caller may reuse its array

    try:
        yield enqueue
        while queue:
            queue.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _encoding(
    file: Path, suffix: str, first: np.ndarray, fps: float, crf: int, photo_fov: float | None
) -> Iterator[_Write]:
    muxing = {"movflags": "+faststart"} if suffix in (".mp4", ".mov") else {"loop": "0"}
    with av.open(str(file), "w", format=suffix[1:], container_options=muxing) as container:
        if photo_fov is not None:
            container.metadata["comment"] = f"{LENS_NOTE}{photo_fov:g}"
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream(_ENCODERS[suffix], rate)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.height, codec.width = first.shape[:2]
        # Subsampled chroma plays everywhere, but needs even sides.
        odd, alpha = codec.width % 2 or codec.height % 2, first.shape[2:] == (4,)
        if suffix == ".mp4":
            codec.options = {"crf": str(crf), "preset": "veryfast"}
            convert = _for_bt709(codec, "yuv444p" if odd else "yuv420p")
        elif suffix == ".mov":
            codec.options = {"profile": "4444" if alpha or odd else "hq", "vendor": "apl0"}
            layout = "yuva444p10le" if alpha else "yuv444p10le" if odd else "yuv422p10le"
            convert = _for_bt709(codec, layout)
        elif suffix == ".gif":
            convert = _for_gif(codec, first, rate)
        else:
            codec.pix_fmt, codec.options, convert = "bgra", {"quality": "85"}, _as_frame
        yield lambda picture: container.mux(stream.encode(convert(picture)))
        container.mux(stream.encode(None))


def _as_frame(picture: np.ndarray) -> av.VideoFrame:
    if picture.ndim == 2:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)
    # This copies. FFmpeg's scaler may read past the end of a buffer that it did not pad itself.
    return av.VideoFrame.from_ndarray(picture, "rgba" if picture.shape[2] == 4 else "rgb24")


def _for_bt709(codec: av.VideoCodecContext, layout: str) -> _Convert:
    codec.pix_fmt, codec.thread_type = layout, "AUTO"
    # Untagged, players guess the matrix from the size. This says BT.709, studio range, sRGB curve.
    codec.colorspace, codec.color_primaries, codec.color_range, codec.color_trc = 1, 1, 1, 13
    reformatter = VideoReformatter()  # one for all frames, since it is slow to set up
    return lambda picture: reformatter.reformat(
        _as_frame(picture),
        format=layout,
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
    )


def _for_gif(codec: av.VideoCodecContext, first: np.ndarray, rate: Fraction) -> _Convert:
    """Map every frame to the first frame's palette, because a palette for each would flicker."""
    codec.pix_fmt = "pal8"
    if first.ndim == 2:  # a mask video starts black, so its first frame lacks the greys
        argb = np.column_stack([np.full(256, 255), *[np.arange(256)] * 3]).astype(np.uint8)
        return lambda picture: av.VideoFrame.from_ndarray((picture, argb), "pal8")  # type: ignore[arg-type]
    # FFmpeg's palette keeps the colours of small things, which Pillow's median cut loses.
    graph, times = Graph(), count()
    layout: Any = {"width": codec.width, "height": codec.height, "time_base": 1 / rate}
    sample, frames = (graph.add_buffer(format="rgb24", **layout) for _ in range(2))
    choose, use, sink = map(graph.add, ("palettegen", "paletteuse", "buffersink"))
    sample.link_to(choose)
    frames.link_to(use, 0, 0)
    choose.link_to(use, 0, 1)
    use.link_to(sink)
    graph.configure()
    frame = _as_frame(first)
    frame.pts = 0
    sample.push(frame)
    sample.push(None)

    def convert(picture: np.ndarray) -> av.VideoFrame:
        frame = _as_frame(picture)
        frame.pts = next(times)
        frames.push(frame)
        mapped = graph.pull()
        assert isinstance(mapped, av.VideoFrame)
        return mapped

    return convert
