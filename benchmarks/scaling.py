"""How time and memory grow with pixels, frames, photos and runs. Use an idle Linux machine.

python benchmarks/scaling.py [growth] [stream] [folder] [leak]
"""

import multiprocessing
import resource
import sys
import time

import psutil
from PIL import Image
from timing import ASSETS, scratch_folder, unseen

from camvig_core import CameraPath, CamViGPipeline, cli
from camvig_core.video_file import write_video

PHOTO = ASSETS / "coffee.jpg"


def to_file(size: tuple[int, int], frames: int) -> None:
    pipeline, photo = CamViGPipeline.from_pretrained(), Image.open(PHOTO).resize(size)
    began = time.perf_counter()
    shot = pipeline.shoot(photo, CameraPath.move("right", 0.1, frames))
    with scratch_folder():
        write_video("out.mp4", (frame.pixels for frame in shot))
    took = time.perf_counter() - began
    print(
        f"{frames} frames of {size[0]}x{size[1]}: {took:.1f} s, "
        f"{1e9 * took / frames / size[0] / size[1]:.0f} ns a pixel, {peak_gigabytes():.2f} GB",
        flush=True,
    )


def in_folder(size: tuple[int, int], photos: int) -> None:
    with scratch_folder():
        for number in range(photos):
            unseen(Image.open(PHOTO).resize(size)).save(f"{number}.jpg")
        cli.main(["generate", ".", "--move", "right", "--frames", "25", "-q", "-o", "clips/"])
    print(f"{photos} photos of {size[0]}x{size[1]}: {peak_gigabytes():.2f} GB", flush=True)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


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
        "folder": [((1280, 720), 4), ((1280, 720), 20), ((4048, 2276), 4)],
    }
    for part in sys.argv[1:] or [*parts, "leak"]:
        # Each in a new process, whose peak memory is its own.
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            if part == "leak":
                pool.apply(leak)
            else:
                pool.starmap(in_folder if part == "folder" else to_file, parts[part], chunksize=1)


if __name__ == "__main__":
    main()
