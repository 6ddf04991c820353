"""The comment line at the top of a table that we save.

It holds what CameraCtrl and .chan files have no column for, so that we can read our own files back
exactly.
"""

import re
from dataclasses import dataclass

import numpy as np

from ..limits import check_aspect
from ..reframing import Reframing
from .records import Track

# These are loose, because a spreadsheet adds its own separators, quotes and decimal marks.
_ASPECT = re.compile(r"aspect\W+([0-9]+(?:[.,][0-9]+)?(?:e[-+][0-9]+)?)", re.I)
_ORDER = re.compile(r"order\W+([xyz]{3})", re.I)
_PHOTO = re.compile(r"photo_fov\W+([0-9]+(?:[.,][0-9]+)?)\W+photo_frame\W+([0-9]{1,9})", re.I)
_PHOTO_UNITS = re.compile(r"units\W+photo", re.I)


@dataclass(frozen=True)
class Note:
    aspect: float | None = None
    """The aspect of the picture that the file was saved for, on which its lens depends."""
    file_units: bool = True
    order: str | None = None
    photo: tuple[float, int] | None = None
    """The photo's field of view and frame, if the path is reframed."""

    @classmethod
    def of(cls, track: Track, aspect: float, order: str | None = None) -> "Note":
        photo = (own.photo_fov, own.photo_frame) if (own := track.reframing) else None
        return cls(aspect, track.file_units, order, photo)

    @classmethod
    def found_in(cls, header: str) -> "Note":
        """Read the note in a table's header. Another tool's header gives the defaults."""
        for line in header.splitlines():
            if "camvig" in line.lower() and (found := _ASPECT.search(line)):
                check_aspect(aspect := float(found[1].replace(",", ".")))
                order, photo = _ORDER.search(line), _PHOTO.search(line)
                return cls(
                    aspect,
                    not _PHOTO_UNITS.search(line),
                    order[1].upper() if order else None,
                    (float(photo[1].replace(",", ".")), int(photo[2])) if photo else None,
                )
        return cls()

    def reframing(self, frames: int) -> Reframing | None:
        if self.photo is None:
            return None
        return Reframing(self.photo[0], np.zeros((frames, 2)), self.photo[1], self.aspect)

    def __str__(self) -> str:
        """Return a line of three words that starts with `#`.

        Nuke skips a line of fewer than four words, and Blender skips a comment.
        """
        units = "file" if self.file_units else "photo"
        order = f"/order={self.order}" if self.order else ""
        photo = "/photo_fov={:.9g}/photo_frame={}".format(*self.photo) if self.photo else ""
        return f"# CamViG aspect={self.aspect:.9g}/units={units}{order}{photo}"
