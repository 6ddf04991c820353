"""Shows how a stage is going: a progress line, TensorBoard curves and sample clips."""

import io
import sys
import time
from pathlib import Path

import psutil
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from camvig_core.io.atomic import replacing

from .curves import Curves
from .parallel import World

_LINE = "{desc}: step {n} of {total}{postfix}, {remaining} left |{bar}|"


class Monitor:
    """Reports from the leading process, and does nothing in the others."""

    def __init__(self, folder: Path, done: int, steps: int, batch: int, unit: str) -> None:
        world = World.current()
        self.folder, self.device, self.batch, self.unit = folder, world.device, batch, unit
        self.curves = Curves(folder / "curves", done + 1) if world.leads and done < steps else None
        self.logged_step, self.logged_at = done, time.perf_counter()
        self.bar = tqdm(
            desc=folder.name,
            initial=done,
            total=steps,
            bar_format=_LINE,
            smoothing=0,  # the time left then allows for validations and saves
            disable=self.curves is None,
            mininterval=0.5 if sys.stderr.isatty() else 30,
        )

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def trained(self, step: int, figures: dict[str, float]) -> None:
        """Log the mean losses of the steps since the last call, and their speed."""
        if not self.curves:
            return
        steps, now = step - self.logged_step, time.perf_counter()
        speed, memory = steps * self.batch / (now - self.logged_at), self._memory_bytes() / 1e9
        self.logged_step, self.logged_at = step, now
        usage = {f"{self.unit}_per_second": speed, "memory_gb": memory}
        self.curves.add_points(step, "train", figures | usage)
        line = f"loss {figures['loss']:.4g}, {speed:.1f} {self.unit}/s, {memory:.1f} GB"
        self.bar.set_postfix_str(line, refresh=False)
        self.bar.update(steps)

    def validated(self, step: int, figures: dict[str, float], preview: Tensor | None) -> None:
        if not self.curves:
            return
        self.curves.add_points(step, "held_out", figures)
        shown = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
        self.bar.write(f"{self.folder.name} step {step}: {shown}")
        sys.stdout.flush()
        if preview is not None:
            gif = _gif(preview)
            with replacing(self.folder / "sample.gif") as draft:
                draft.write_bytes(gif)
            self.curves.add_gif(step, "sample", gif, *preview.shape[1:3])
        self.logged_at = time.perf_counter()

    def _memory_bytes(self) -> int:
        if self.device.type == "cuda":
            return torch.cuda.max_memory_allocated(self.device)
        return psutil.Process().memory_info().rss


def _gif(frames: Tensor) -> bytes:
    pixels = (frames.float().clamp(0, 1) * 255).round().byte().cpu().numpy()
    first, *rest = map(Image.fromarray, pixels)
    stream = io.BytesIO()
    first.save(stream, "GIF", save_all=True, append_images=rest, duration=120, loop=0)
    return stream.getvalue()
