"""CamViG beside its peers, in one run. Use an idle machine.

python benchmarks/speed.py [--depthflow PYTHON] [video] [operations] [tokens]
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import LlamaConfig, LlamaForCausalLM

from camvig_core import CameraPath, CamViGPipeline, Sampling
from camvig_core.io.photo import to_bytes
from camvig_core.models.model import paper
from camvig_core.models.transformer import decoding
from camvig_core.models.transformer.model import Prompt, VideoTransformer
from camvig_core.models.transformer.sampling import sample
from camvig_core.video_file import write_video

HERE = Path(__file__).parent
FRAMES, NEW_TOKENS = 81, 1024
SEVEN_MILLION = replace(paper().transformer, width=256, layers=8, heads=4, nearby=0)


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def report(work: str, ours: float, peer: float | None) -> None:
    beside = f", peer {peer:.2f} s, {peer / ours:.1f} times faster" if peer else ""
    print(f"{work}: {ours:.2f} s{beside}", flush=True)


def video_inputs() -> tuple[Image.Image, CameraPath]:
    photo = Image.open(HERE.parent / "assets" / "coffee.jpg").resize((1280, 720))
    return photo, CameraPath.move("right", 0.1, FRAMES)


def video(pipeline: CamViGPipeline, depthflow: str | None, repeats: int) -> None:
    photo, path = video_inputs()
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("photo.png", "depth.png", "out.mp4")]

        def ours() -> None:  # a new pipeline remembers nothing
            shot = CamViGPipeline(pipeline.model).shoot(photo, path)
            write_video(files[2], (frame.pixels for frame in shot))

        shot, peer = pipeline.shoot(photo, path), None
        if depthflow:
            photo.save(files[0])
            Image.fromarray(to_bytes(shot.depth)).save(files[1])
            command = [depthflow, HERE / "depthflow_peer.py", *files, str(FRAMES), str(repeats)]
            environment = os.environ | {"WINDOW_BACKEND": "headless"}
            printed = subprocess.check_output(command, env=environment, text=True).splitlines()
            peer = statistics.median(
                float(line[8:]) for line in printed if line.startswith("seconds ")
            )
        report(f"Photo to {FRAMES} frames of 1280x720 mp4", seconds(ours, repeats), peer)
        scene = pipeline.scene(photo)

        def again() -> None:
            write_video(files[2], (frame.pixels for frame in scene.shoot(path)))

        report("A new move on a built scene", seconds(again, repeats), peer)
        frames = [frame.pixels for frame in shot]
        for part, work in {
            "the networks": lambda: CamViGPipeline(pipeline.model).generate_tokens(photo, path),
            "the rest of the scene": lambda: pipeline.scene(photo, path),
            "drawing frames": lambda: sum(frame.pixels.ndim for frame in shot),
            "encoding": lambda: write_video(files[2], frames),
        }.items():
            report(f"  {part}", seconds(work, repeats), None)


class Counter(TorchDispatchMode):
    """Counts tensor operations, and those whose result or its shape depends on the data."""

    operations = waits = 0

    def __torch_dispatch__(self, work: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operations += 1
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        self.waits += bool(tags & set(work.tags))
        return work(*args, **(kwargs or {}))


def operations(pipeline: CamViGPipeline) -> None:
    """On the path that a GPU takes, wherever it runs."""
    shot = pipeline.shoot(*video_inputs())
    shot = replace(shot, renderer=replace(shot.renderer, opencv=False))
    with Counter() as counted:
        frames = sum(1 for _ in shot)
    print(
        f"A frame takes {counted.operations / frames:.0f} operations; {counted.waits} waits in all"
    )


def tokens(work: str, model: VideoTransformer, repeats: int) -> None:
    """The peer has the same width, layers and heads, and a vocabulary that evens out the size."""
    config, device = model.config, model.device
    size, blocks = (sum(w.numel() for w in part.parameters()) for part in (model, model.blocks))
    llama_config = LlamaConfig(
        vocab_size=(size - blocks) // (2 * config.width),
        hidden_size=config.width,
        intermediate_size=model.blocks[0].get_submodule("shrink").in_features,
        num_hidden_layers=config.layers,
        num_attention_heads=config.heads,
        eos_token_id=None,
    )
    llama = LlamaForCausalLM(llama_config).to(device).eval()
    ids = torch.randint(llama_config.vocab_size, (1, SEVEN_MILLION.prefix), device=device)
    camera = torch.randn(1, 424, 4, device=device)
    prompt = Prompt(ids[:, :256], None, camera, torch.tensor([True], device=device))
    rivals = (
        lambda: sample(model, prompt, Sampling(temperature=1), 0).cpu(),
        lambda: llama.generate(ids, max_new_tokens=NEW_TOKENS, do_sample=True, top_k=0).cpu(),
    )
    # They take turns, so that a slow spell of the machine falls on both.
    turns = [[seconds(rival, 1) for rival in rivals] for _ in range(repeats)]
    ours, peer = map(statistics.median, zip(*turns, strict=True))
    report(f"{work}, {size / 1e6:.1f}M parameters", ours, peer)
    passes = []
    sample(model, prompt, Sampling(temperature=1), 0, lambda done, _: passes.append(done))
    print(f"  in {len(passes)} passes")
    with mock.patch.object(decoding, "LOOKAHEAD", 1):
        report("  with a pass for every token", seconds(rivals[0], 1), peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["video", "operations", "tokens"])
    parser.add_argument("--depthflow", metavar="PYTHON", help="of an environment with DepthFlow")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    pipeline = CamViGPipeline.from_pretrained()
    print(f"{pipeline.device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    if "video" in options.parts:
        video(pipeline, options.depthflow, options.repeats)
    if "operations" in options.parts:
        operations(pipeline)
    if "tokens" in options.parts:
        torch.manual_seed(0)
        by_token = VideoTransformer(SEVEN_MILLION, None).to(pipeline.device).eval()
        tokens(f"{NEW_TOKENS} tokens one by one", by_token, options.repeats)


if __name__ == "__main__":
    main()
