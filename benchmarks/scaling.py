"""How time and memory grow with pixels, frames and runs. Use an idle Linux machine.

python benchmarks/scaling.py [growth] [stream] [leak]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.video_file import write_video

PHOTO = Path(__file__).parents[1] / "assets" / "coffee.jpg"


def to_file(size: tuple[int, int], frames: int) -> None:
    pipeline, photo = CamViGPipeline.from_pretrained(), Image.open(PHOTO).resize(size)
    began = time.perf_counter()
    shot = pipeline.shoot(photo, CameraPath.move("right", 0.1, frames))
    with tempfile.TemporaryDirectory() as folder:
        write_video(Path(folder, "out.mp4"), (frame.pixels for frame in shot))
    took = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(
        f"{frames} frames of {size[0]}x{size[1]}: {took:.1f} s, "
        f"{1e9 * took / frames / size[0] / size[1]:.0f} ns a pixel, {peak / 1e9:.2f} GB",
        flush=True,
    )


def leak() -> None:
    pipeline, photo = CamViGPipeline.from_pretrained(), Image.open(PHOTO).resize((192, 128))
    for run in range(1, 101):
        pipeline(photo.rotate(run), CameraPath.move("orbit_left", frames=3), seed=run)
        if run % 25 == 0:
            print(
                f"After {run} runs: {psutil.Process().memory_info().rss / 1e9:.2f} GB", flush=True
            )


def main() -> None:
    parts = {
        "growth": [((1280, 720), 49), ((1280, 720), 490), ((4048, 2276), 49)],
        "stream": [((1920, 1080), 8), ((1920, 1080), 800)],
    }
    for part in sys.argv[1:] or [*parts, "leak"]:
        # Each in a new process, whose peak memory is its own.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            if part == "leak":
                pool.apply(leak)
            else:
                pool.starmap(to_file, parts[part], chunksize=1)


if __name__ == "__main__":
    main()
