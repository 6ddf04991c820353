"""Run by speed.py inside DepthFlow's own environment: prints the seconds of each render."""

import sys
import time

from depthflow.examples.presets import Horizontal

photo, depth, output, frames, repeats = sys.argv[1:]
scene = Horizontal(backend="headless")
scene.input(image=photo, depth=depth)
for _ in range(int(repeats)):
    scene.ffmpeg.h264(preset="veryfast", crf=18)
    began = time.perf_counter()
    scene.main(width=1280, height=720, fps=24, time=int(frames) / 24, output=output)
    print("seconds", time.perf_counter() - began)
