"""The time that a photo takes on a GPU, whole and in parts, with the networks already loaded.

python benchmarks/gpu.py [--repeats N] [--frames N] [--scale SHARE]

It runs on a CPU too. Each figure is a median, after one run that warms the caches.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.video_file import write_video

PHOTO = Path(__file__).parents[1] / "assets" / "coffee.jpg"


def report(name: str, work: Callable[[], object], repeats: int) -> None:
    """Time the work. All of it ends with its results on the CPU, so the GPU has finished too."""
    times = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
        del result
    first, *warm = times
    spread = f"{min(warm):.3f} to {max(warm):.3f}; the first took {first:.3f}"
    print(f"{name}: {statistics.median(warm):.3f} s ({spread})", flush=True)


def to_mp4(pipeline: CamViGPipeline, photo: Image.Image, path: CameraPath, repeats: int) -> None:
    def forgetful() -> CamViGPipeline:
        return CamViGPipeline(pipeline.model, pipeline.inpainter)

    scene = pipeline.scene(photo, path, motion=False)
    frames = [frame.pixels for frame in scene.shoot(path)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "out.mp4")
        for name, work in {
            f"A photo to {len(path)} frames of {photo.width}x{photo.height} mp4": lambda: (
                write_video(file, (frame.pixels for frame in forgetful().shoot(photo, path)))
            ),
            "  depth and tokens": lambda: forgetful().generate_tokens(photo, path).cpu(),
            "  the rest of the scene, with the inpainter": lambda: pipeline.scene(
                photo, path, motion=False
            ),
            "  the whole scene": lambda: forgetful().scene(photo, path, motion=False),
            "  drawing": lambda: sum(frame.pixels.ndim for frame in scene.shoot(path)),
            "  encoding": lambda: write_video(file, frames),
            "  drawing and encoding together": lambda: write_video(
                file, (frame.pixels for frame in scene.shoot(path))
            ),
        }.items():
            report(name, work, repeats)


def to_tensor(pipeline: CamViGPipeline, photo: Image.Image, path: CameraPath, repeats: int) -> None:
    scene = pipeline.scene(photo, path, motion=False)
    name = f"scene.render of {len(path)} frames of {photo.width}x{photo.height}"
    report(name, lambda: scene.render(path), repeats)
    report("  drawing", lambda: sum(1 for _ in scene.shoot(path)), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--frames", type=int, default=81)
    parser.add_argument("--scale", type=float, default=1.0, help="of both videos' sides")
    options = parser.parse_args()
    pipeline = CamViGPipeline.from_pretrained()
    cuda, path = pipeline.device.type == "cuda", CameraPath.move("right", 0.1, options.frames)
    device = torch.cuda.get_device_name() if cuda else pipeline.device
    print(f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    for benchmark, size in (to_mp4, (1280, 720)), (to_tensor, (1920, 1080)):
        width, height = (round(side * options.scale) for side in size)
        benchmark(pipeline, Image.open(PHOTO).resize((width, height)), path, options.repeats)
        if cuda:
            print(f"  peak GPU memory: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")
            torch.cuda.reset_peak_memory_stats()


if __name__ == "__main__":
    main()
