"""What the speed benchmarks share. They time whichever checkout is first on PYTHONPATH."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from PIL import Image

import camvig_core

ASSETS = Path(__file__).resolve().parents[1] / "assets"
CHECKOUT = Path(camvig_core.__file__).resolve().parents[1]
_MARKS = count()


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def unseen(photo: Image.Image) -> Image.Image:
    """Return the photo with a corner of a new colour, so that no pipeline remembers it."""
    mark, photo = next(_MARKS), photo.copy()
    photo.paste((37 * mark % 256, 101 * mark % 251, 0, 255)[: len(photo.mode)], (0, 0, 8, 8))
    return photo


def python(code: str, *arguments: object, status: int = 0) -> None:
    """Run a new Python. It keeps its bytecode, as an installed package does."""
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT), "PYTHONDONTWRITEBYTECODE": ""}
    line = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2])


def camvig(line: str, status: int = 0) -> None:
    """Run the whole command. The line is split at spaces."""
    # 0.3.0 has only `main`.
    code = "import sys; from camvig_core import cli; sys.exit(getattr(cli, 'program', cli.main)())"
    python(code, *line.split(), status=status)


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Work in a new, empty folder."""
    before = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield
        finally:
            os.chdir(before)
