"""The two folders of a folder run: which photos are read, and which clips are written."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from ..errors import CamViGError, warn
from ..io.outputs import writing
from ..io.photo import opened
from ..io.photo_tags import RAW_SUFFIXES
from .files import PHOTO_SUFFIXES, pictures_in

CLIP_SUFFIX = ".mp4"
_OTHER_PICTURES = (
    *(".exr", ".hdr", ".ico", ".j2k", ".jxl", ".jxr", ".kra", ".mpo", ".pbm", ".pcx", ".pdf"),
    *(".pfm", ".pgm", ".pnm", ".psb", ".psd", ".qoi", ".svg", ".xcf"),
)


def photos_in(folder: Path) -> list[Path]:
    """Return a folder's photos, and warn of every other picture in it."""
    photos = pictures_in(folder, PHOTO_SUFFIXES)
    animated = list(filter(_is_animated, photos))  # such as the reel of an earlier run
    for skipped, reason in (
        (animated, "an animation is read only if it is named directly"),
        (pictures_in(folder, RAW_SUFFIXES), "a raw file must be developed first"),
        (pictures_in(folder, _OTHER_PICTURES), "save such a picture as JPEG or PNG"),
    ):
        if skipped:
            warn(f"Skipped {', '.join(file.name for file in skipped)}: {reason}.")
    return [photo for photo in photos if photo not in animated]


def clips_of(photos: list[Path], folder: Path) -> dict[Path, Path]:
    """Name each photo's clip. Photos that share a stem, in any case, keep their endings."""
    stems, taken = Counter(photo.stem.casefold() for photo in photos), set()
    clips = {}
    for photo in photos:
        stem = photo.stem if stems[photo.stem.casefold()] == 1 else photo.name
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(each for each in names if each.casefold() not in taken)
        taken.add(name.casefold())
        clips[photo] = folder / f"{name}{CLIP_SUFFIX}"
    return clips


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other folder runs out of an output folder. The lock ends with the process at latest."""
    is_new, lock = not folder.exists(), FileLock(file := folder / ".camvig-lock")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise CamViGError(
                f"Another camvig is writing clips to {folder}. Wait for it, or name another folder."
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove an open file
            file.unlink()
        lock.release()
        if is_new:
            with suppress(OSError):  # it stays unless it is empty
                folder.rmdir()


def _is_animated(file: Path) -> bool:
    if file.suffix.lower() in (".gif", ".webp"):
        # A damaged file is reported when its turn comes.
        with suppress(CamViGError), opened("photo", file) as image:
            return getattr(image, "is_animated", False)
    return False
