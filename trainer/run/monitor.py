"""What a person sees of a run: a progress bar, TensorBoard curves and sample clips."""

import io
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import psutil
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from camvig_core.io.atomic import replacing

from .curves import Curves
from .parallel import World

STEPS_PER_POINT = 10


class Monitor:
    """Silent in every process but the leading one."""

    def __init__(self, folder: Path, done: int, steps: int, world: World) -> None:
        self.folder, self.device = folder, world.device
        self.recent: dict[str, list[float]] = defaultdict(list)
        self.curves = Curves(folder / "curves", done + 1) if world.leads and done < steps else None
        self.bar = tqdm(
            desc=folder.name,
            initial=done,
            total=steps,
            unit="step",
            disable=self.curves is None,
            mininterval=0.5 if sys.stderr.isatty() else 30,
        )

    def __enter__(self) -> "Monitor":
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.close()

    def trained(self, step: int, figures: dict[str, float]) -> None:
        if not self.curves:
            return
        for name, value in figures.items():
            self.recent[name].append(value)
        if step % STEPS_PER_POINT == 0 or step == self.bar.total:
            means = {name: fmean(values) for name, values in self.recent.items()}
            means["memory_gb"] = memory = self._memory_bytes() / 1e9
            self.recent.clear()
            self.curves.add_points(step, "train", means)
            self.bar.set_postfix_str(f"loss {means['loss']:.4g}, {memory:.1f} GB", refresh=False)
        self.bar.update()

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
