"""Reading JSON and tables of numbers, as tools, spreadsheets and people write them."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import CamViGError
from ..limits import MAX_FILE_BYTES, MAX_FRAMES, check_frames

LONGEST_ROW = 4096
_NUMBER = re.compile(r"[-+]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)", re.I)


def check_length(file: Path) -> None:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise CamViGError(f"It is larger than {MAX_FILE_BYTES >> 20} MB, the limit for a path.")


def read_json(file: Path) -> Any:
    check_length(file)
    try:
        return json.loads(file.read_bytes())
    except json.JSONDecodeError as error:
        raise CamViGError(f"It is not valid JSON at line {error.lineno}: {error.msg}.") from None


def number_at(keys: dict[str, Any], name: str) -> float:
    try:
        return float(keys[name])
    except (TypeError, ValueError):
        raise CamViGError(f"Its {name} is {json.dumps(keys[name]):.30}, not a number.") from None


def read_lines(file: Path, comments: bool = False) -> Iterator[tuple[int, str]]:
    """Yield line numbers and stripped lines. Skip blank lines, and comments unless asked for."""
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        for number, line in enumerate(stream, 1):
            if "\0" in line:
                raise CamViGError("It is not UTF-8 text. Save it as UTF-8.")
            if line.strip(' \t\n,;"\xa0') and (comments or not _is_comment(line)):
                yield number, line.strip()


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", "```"))  # the second fences a pasted table


def split_fields(line: str) -> list[str]:
    """Split a row. Commas are decimal marks if something else already separates the fields."""
    line = re.sub(r'"([^",\s]+),([^",\s]+)"', r"\1.\2", line)
    line = line.replace('"', " ").replace("\N{MINUS SIGN}", "-")
    fields = [field.strip(",") for field in re.split(r"[;|\s]+", line) if field.strip(",")]
    plain = [field.count(",") + field.count(".") <= 1 for field in fields]
    if len(fields) > 1 and (all(plain) or re.search(r"[;\t]", line)):
        # A number with thousands separators stays as it is, and is refused by its value.
        return [x.replace(",", ".") if ok else x for x, ok in zip(fields, plain, strict=True)]
    return [part for field in fields for part in field.split(",") if part]


def is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def parse_numbers(fields: Iterable[str], line_number: int) -> list[float]:
    numbers = []
    for field in fields:
        if not is_number(field):
            raise CamViGError(f"Line {line_number} has {field!r:.30} where a number belongs.")
        numbers.append(float(field))
    return numbers


def read_table(file: Path) -> tuple[str, np.ndarray]:
    """Return a table's header and comments as one text, and its numbers as (rows, columns)."""
    check_length(file)
    header: list[str] = []
    rows: list[list[float]] = []
    for number, line in read_lines(file, comments=True):
        if _is_comment(line):
            header.append(line[:LONGEST_ROW])
            continue
        if len(line) > LONGEST_ROW or number > 4 * MAX_FRAMES:
            raise CamViGError(f"It is far longer than a list of cameras, at line {number}.")
        fields = split_fields(line)
        # A damaged first row is still mostly numbers, and must not pass for a header.
        if not rows and 2 * sum(map(is_number, fields)) <= max(len(fields), 2):
            header.append(line)
            continue
        rows.append(parse_numbers(fields, number))
        if len(fields) != len(rows[0]):
            raise CamViGError(
                f"Line {number} has {len(fields)} numbers, but the first row has {len(rows[0])}."
            )
        check_frames(len(rows))
    if not rows:
        raise CamViGError("It has no rows of numbers.")
    return "\n".join(header), np.array(rows)


def format_rows(rows: np.ndarray, separator: str) -> str:
    return "\n".join(separator.join(f"{value + 0.0:.9g}" for value in row) for row in rows.tolist())


def stack_matrices(matrices: list[Any]) -> np.ndarray:
    """Return (frames, 4, 4) from JSON's 3x4 or 4x4 matrices, which are flat or nested by rows."""
    check_frames(len(matrices))
    stacked = np.tile(np.eye(4), (len(matrices), 1, 1))
    for frame, matrix in enumerate(matrices):
        try:
            values = np.array(matrix, float)
        except (TypeError, ValueError, OverflowError):
            values = np.empty(0)
        if values.shape not in ((12,), (16,), (3, 4), (4, 4)):
            raise CamViGError(f"Frame {frame} (counting from 0) has no 3x4 or 4x4 matrix.")
        stacked[frame].flat[: values.size] = values.flat
    return stacked
