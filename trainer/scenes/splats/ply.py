"""Reads a PLY file's tables. trimesh cannot open compressed splats, which have no x column."""

from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

LONGEST_HEADER = 1 << 16
_ORDERS: dict[str, Any] = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_NAMES = ("char", "uchar", "short", "ushort", "int", "uint", "float", "double")
_SIZED = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64")
_TYPES = dict(zip(_NAMES + _SIZED, map(np.dtype, _SIZED * 2), strict=True))

Header = dict[str, tuple[int, list[tuple[str, np.dtype]]]]


def read_tables(file: Path) -> dict[str, np.ndarray]:
    """Return each element as a structured array. A bad file raises ValueError with the reason."""
    tables = {}
    with file.open("rb") as stream:
        encoding, header = _header(stream)
        for name, (count, columns) in header.items():
            if not count or not columns:
                continue
            row = np.dtype(columns).newbyteorder(_ORDERS[encoding])
            least = count * (len(columns) if encoding == "ascii" else row.itemsize)
            table = np.empty(0)
            if least <= file.stat().st_size - stream.tell():
                if encoding != "ascii":
                    table = np.frombuffer(stream.read(least), row)
                elif lines := list(islice(filter(bytes.strip, stream), count)):
                    table = np.loadtxt(lines, row, comments=None, ndmin=1)
            if len(table) != count:
                raise ValueError(f"it is cut short of its {count} {name:.30} rows")
            tables[name] = table
    return tables


def _header(stream: BinaryIO) -> tuple[str, Header]:
    if stream.readline(16).decode("utf-8-sig", "replace").strip().lower() != "ply":
        raise ValueError("it is not a PLY file")
    encoding, header = "", Header()
    columns: list[tuple[str, np.dtype]] = []
    while stream.tell() < LONGEST_HEADER and (line := stream.readline(LONGEST_HEADER)):
        match line.decode("utf-8", "replace").split():
            case ["end_header"] if encoding:
                return encoding, header
            case ["format", encoding, _] if encoding in _ORDERS:
                pass
            case ["element", name, count] if count.isdecimal() and name not in header:
                columns = []
                header[name] = int(count), columns
            case ["property", kind, name] if kind in _TYPES and header:
                columns.append((name, _TYPES[kind]))
            case ["property", "list", *_] if header:
                if next(reversed(header.values()))[0]:
                    raise ValueError("it is a mesh, not Gaussian splats")
            case [] | ["comment" | "obj_info", *_]:
                pass
            case words:
                raise ValueError(f"its header has the line {' '.join(words)!r:.60}")
    raise ValueError("its header does not end")
