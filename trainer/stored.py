"""Reads and writes the small versioned JSON files of runs and datasets."""

import json
from pathlib import Path
from typing import Any

from camvig_core.errors import CamViGError
from camvig_core.io.atomic import replacing

VERSION = 1


def read_record(file: Path) -> dict[str, Any] | None:
    """Return the file's keys without its version, or None if there is no such file."""
    if not file.exists():
        return None
    try:
        record = json.loads(file.read_text(encoding="utf-8-sig"))
        version = int(record.pop("version"))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError):
        raise damaged(file) from None
    if version > VERSION:
        raise CamViGError(f"{file} has version {version}, newer than {VERSION}: update CamViG")
    return record


def write_record(file: Path, record: dict[str, Any]) -> None:
    with replacing(file) as draft:
        draft.write_text(json.dumps({"version": VERSION, **record}, indent=1), encoding="utf-8")


def damaged(file: Path) -> CamViGError:
    return CamViGError(f"{file} is damaged, or was not written by camvig-train")
