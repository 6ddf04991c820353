"""How time and memory grow with pixels, frames and runs. Use an idle machine.

python benchmarks/scaling.py [growth] [stream] [leak]
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.video_file import write_video

PHOTO = Path(__file__).parents[1] / "assets" / "coffee.jpg"


def to_file(pipeline: CamViGPipeline, size: tuple[int, int], frames: int) -> None:
    photo, process, peak = Image.open(PHOTO).resize(size), psutil.Process(), 0

    def watched(pixels: object) -> object:
        nonlocal peak
        peak = max(peak, process.memory_info().rss)
        return pixels

    began = time.perf_counter()
    shot = CamViGPipeline(pipeline.model).shoot(photo, CameraPath.move("right", 0.1, frames))
    with tempfile.TemporaryDirectory() as folder:
        write_video(Path(folder, "out.mp4"), (watched(frame.pixels) for frame in shot))
    took = time.perf_counter() - began
    print(
        f"{frames} frames of {size[0]}x{size[1]}: {took:.1f} s, "
        f"{1e9 * took / frames / size[0] / size[1]:.0f} ns a pixel, {peak / 1e9:.2f} GB",
        flush=True,
    )


def leak(pipeline: CamViGPipeline) -> None:
    photo = Image.open(PHOTO).resize((192, 128))
    for run in range(1, 101):
        pipeline(photo.rotate(run), CameraPath.move("orbit_left", frames=3), seed=run)
        if run % 25 == 0:
            print(
                f"After {run} runs: {psutil.Process().memory_info().rss / 1e9:.2f} GB", flush=True
            )


def main() -> None:
    parts, pipeline = sys.argv[1:] or ["leak", "stream", "growth"], CamViGPipeline.from_pretrained()
    if "leak" in parts:
        leak(pipeline)
    if "stream" in parts:
        for frames in (8, 800):
            to_file(pipeline, (1920, 1080), frames)
    if "growth" in parts:
        for size, frames in [((1280, 720), 49), ((1280, 720), 490), ((4048, 2276), 49)]:
            to_file(pipeline, size, frames)


if __name__ == "__main__":
    main()
