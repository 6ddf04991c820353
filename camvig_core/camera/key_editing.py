"""Setting, moving and deleting keys in keyframe text. The rest of the text stays as typed."""

from collections.abc import Iterator

from ..errors import CamViGError
from .keyframes import FRAME_NUMBER


def with_key(text: str, entry: str) -> str:
    """Return the text with an entry such as `24: x=0.1`, in place of any key at that frame."""
    frame = _frame_of(entry) or 0
    _refuse_photo(frame)
    lines = text.splitlines()
    for number, old in _entries(lines):
        if _frame_of(old) == frame:
            lines[number] = _replaced(lines[number], old, old.replace(old.strip(), entry))
            return "\n".join(lines)
    return _inserted(lines, frame, entry)


def without_key(text: str, frame: int) -> str:
    lines, _ = _taken(text, frame)
    return "\n".join(lines if any(_entries(lines)) else [*lines, "0:"])


def with_key_moved(text: str, frame: int, to: int) -> str:
    _refuse_photo(to)
    lines, line = _taken(text, frame)
    if any(_frame_of(entry) == to for _, entry in _entries(lines)):
        raise CamViGError(f"Frame {to} already has a key.")
    found = FRAME_NUMBER.search(line.lower())
    assert found
    return _inserted(lines, to, f"{line[: found.start(1)]}{to}{line[found.end(1) :]}")


def _taken(text: str, frame: int) -> tuple[list[str], str]:
    """Remove a frame's key, and return the remaining lines and the key.

    If the key had its line to itself, its comment comes with it.
    """
    _refuse_photo(frame)
    lines = text.splitlines()
    for number, entry in _entries(lines):
        if _frame_of(entry) == frame:
            if len(list(_entries([lines[number]]))) == 1:
                return lines[:number] + lines[number + 1 :], lines[number]
            lines[number] = _replaced(lines[number], entry).lstrip()
            return lines, entry.strip()
    raise CamViGError(f"Frame {frame} has no key.")


def _inserted(lines: list[str], frame: int, line: str) -> str:
    earlier = [number for number, entry in _entries(lines) if (_frame_of(entry) or 0) < frame]
    at = max(earlier, default=-1) + 1
    return "\n".join([*lines[:at], line, *lines[at:]])


def _replaced(line: str, entry: str, *others: str) -> str:
    code, mark, comment = line.partition("#")
    entries = code.split(";")
    at = entries.index(entry)
    return ";".join([*entries[:at], *others, *entries[at + 1 :]]) + mark + comment


def _entries(lines: list[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(lines):
        entries = line.partition("#")[0].split(";")
        yield from ((number, entry) for entry in entries if _frame_of(entry) is not None)


def _frame_of(entry: str) -> int | None:
    found = FRAME_NUMBER.match(" ".join(entry.lstrip("\ufeff").split()).strip(" ,").lower())
    return int(found[1]) if found else None


def _refuse_photo(frame: int) -> None:
    if frame < 1:
        raise CamViGError("Frame 0 is the photo. Choose a later frame for a key.")
