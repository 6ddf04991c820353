"""Writing a video as a folder of PNGs, without ever replacing a picture of the user's.

Each frame ends in a text chunk with a checksum of its name and bytes. A frame that the user has
made, renamed or retouched therefore has no matching checksum.
"""

import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from ..errors import CamViGError
from .atomic import move_all, scratch_in

_FRAME = re.compile(r"frame_\d{5,}\.png", re.IGNORECASE)  # some file systems ignore case
_OF_A_FILE_MANAGER = re.compile(r"\..*|thumbs\.db|desktop\.ini|icon\r|@eadir", re.IGNORECASE)
_END = b"\0\0\0\0IEND\xaeB`\x82"


def check_folder(folder: Path) -> None:
    """Refuse a folder that holds frames that we did not write, or that has another use."""
    if folder.is_dir() and not _our_frames(folder):
        for entry in sorted(folder.iterdir()):
            if not _OF_A_FILE_MANAGER.fullmatch(entry.name):
                raise CamViGError(
                    f"The folder {folder} holds other files, such as {entry.name}; "
                    "name a new or empty one."
                )


@contextmanager
def replacing_frames(folder: Path) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that writes the next uint8 frame.

    The frames appear together when the block ends. An existing folder keeps its other files.
    """
    place, numbers = folder.resolve(), count()
    with scratch_in(place if place.is_dir() else place.parent, place.name) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()

        def write(picture: np.ndarray) -> None:
            png, name = io.BytesIO(), f"frame_{next(numbers):05}.png"
            Image.fromarray(picture).save(png, "PNG", compress_level=1)
            body = png.getvalue().removesuffix(_END)
            (new / name).write_bytes(body + _ending(name, body))

        yield write
        if place.is_dir():
            leaving = [(frame, old / frame.name) for frame in _our_frames(folder)]
            move_all(leaving + [(frame, place / frame.name) for frame in new.iterdir()])
        else:
            new.rename(place)


def _our_frames(folder: Path) -> list[Path]:
    """Return the files that are named like frames. Refuse the folder if any is not ours."""
    frames = sorted(entry for entry in folder.iterdir() if _FRAME.fullmatch(entry.name))
    length = len(_ending("", b""))
    for frame in frames:
        data = frame.read_bytes() if frame.is_file() and not frame.is_symlink() else b""
        if data[-length:] != _ending(frame.name, data[:-length]):
            raise CamViGError(
                f"The folder {folder} holds {frame.name}, which this version of CamViG did not "
                "write or which has been edited since. Move such frames away, or name a new folder."
            )
    return frames


def _ending(name: str, body: bytes) -> bytes:
    """Return the last two chunks of a frame: its checksum, and PNG's end marker."""
    text = b"CamViG\0frame 1 %08x" % zlib.crc32(body, zlib.crc32(name.encode()))
    chunk = b"tEXt" + text
    return len(text).to_bytes(4, "big") + chunk + zlib.crc32(chunk).to_bytes(4, "big") + _END
