"""The line in which a table that we save says what its format has no column for."""

import re
from dataclasses import dataclass

from ..limits import check_aspect

# Loose, because a spreadsheet puts its own separators, quotes and decimal marks into this line too.
_ASPECT = re.compile(r"aspect\W+([0-9]+(?:[.,][0-9]+)?(?:e[-+][0-9]+)?)", re.I)
_ORDER = re.compile(r"order\W+([xyz]{3})", re.I)
_PHOTO_UNITS = re.compile(r"units\W+photo", re.I)


@dataclass(frozen=True)
class Note:
    aspect: float | None = None
    """Of the picture that it was saved for. Read with this, the file gives the very same lens."""
    file_units: bool = True
    order: str | None = None

    @classmethod
    def found_in(cls, header: str) -> "Note":
        """Another tool's header gives the defaults."""
        for line in header.splitlines():
            if "camvig" in line.lower() and (found := _ASPECT.search(line)):
                check_aspect(aspect := float(found[1].replace(",", ".")))
                order = _ORDER.search(line)
                return cls(
                    aspect, not _PHOTO_UNITS.search(line), order[1].upper() if order else None
                )
        return cls()

    def __str__(self) -> str:
        """Three words, the first `#`: Nuke skips a line of under four, and Blender a comment."""
        units = "file" if self.file_units else "photo"
        order = f"/order={self.order}" if self.order else ""
        return f"# CamViG aspect={self.aspect:.9g}/units={units}{order}"
