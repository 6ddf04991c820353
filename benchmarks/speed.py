"""CamViG beside its peers and its own warm process, in one run. Use an idle machine.

python benchmarks/speed.py [--depthflow PYTHON] [video] [command] [folder] [operations] [tokens]
"""

import argparse
import os
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from PIL import Image
from timing import ASSETS, camvig, python, scratch_folder, seconds, unseen
from torch.utils._python_dispatch import TorchDispatchMode

from camvig_core import CameraPath, CamViGPipeline, Sampling, Shot
from camvig_core.io.photo import to_bytes
from camvig_core.models.model import paper
from camvig_core.models.transformer import decoding
from camvig_core.models.transformer.model import Prompt, VideoTransformer
from camvig_core.models.transformer.sampling import sample
from camvig_core.video_file import write_video

PEER = Path(__file__).resolve().with_name("depthflow_peer.py")
FRAMES, PHOTOS, NEW_TOKENS = 81, 20, 1024
SLIDE = "--move right --amount 0.1 -q"
SEVEN_MILLION = replace(paper().transformer, width=256, layers=8, heads=4, nearby=0)


def in_turns(repeats: int, *rivals: Callable[[], object]) -> list[float]:
    """Return each one's median seconds. They take turns, so that a slow spell falls on all."""
    turns = [[seconds(rival) for rival in rivals] for _ in range(repeats)]
    return [statistics.median(each) for each in zip(*turns, strict=True)]


def report(work: str, ours: float, peer: float | None = None) -> None:
    beside = f", peer {peer:.2f} s, {peer / ours:.1f} times faster" if peer else ""
    print(f"{work}: {ours:.2f} s{beside}", flush=True)


def report_ratio(work: str, ours: float, unit: str, theirs: float) -> None:
    print(f"{work}: {ours:.2f} s, {ours / theirs:.2f} times {unit} ({theirs:.3f} s)", flush=True)


def video_inputs() -> tuple[Image.Image, CameraPath]:
    photo = Image.open(ASSETS / "coffee.jpg").resize((1280, 720))
    return photo, CameraPath.move("right", 0.1, FRAMES)


def written(shot: Shot) -> None:
    write_video("out.mp4", (frame.pixels for frame in shot))


def video(pipeline: CamViGPipeline, depthflow: str | None, repeats: int) -> None:
    photo, path = video_inputs()
    shot, scene, peer = pipeline.shoot(photo, path), pipeline.scene(photo), None
    frames = [frame.pixels for frame in shot]
    if depthflow:
        photo.save("photo.png")
        Image.fromarray(to_bytes(shot.depth)).save("depth.png")
        line = [
            depthflow,
            str(PEER),
            "photo.png",
            "depth.png",
            "out.mp4",
            str(FRAMES),
            str(repeats),
        ]
        environment = os.environ | {"WINDOW_BACKEND": "headless"}
        printed = subprocess.check_output(line, env=environment, text=True).splitlines()
        peer = statistics.median(float(x[8:]) for x in printed if x.startswith("seconds "))
    new, again = in_turns(
        repeats,
        lambda: written(pipeline.shoot(unseen(photo), path)),
        lambda: written(scene.shoot(path)),
    )
    report(f"A new photo to {FRAMES} frames of 1280x720 mp4", new, peer)
    report("A new move on a built scene", again, peer)
    parts: dict[str, Callable[[], object]] = {
        "all before drawing": lambda: pipeline.shoot(unseen(photo), path),
        "  of which depth and tokens": lambda: pipeline.generate_tokens(unseen(photo), path),
        "drawing frames": lambda: sum(frame.pixels.ndim for frame in shot),
        "encoding": lambda: write_video("out.mp4", frames),
    }
    for part, work in parts.items():
        report(f"  {part}", seconds(work, repeats))


def command(pipeline: CamViGPipeline, repeats: int) -> None:
    """Time whole processes. The video has the default length and size."""
    photo, path = Image.open(ASSETS / "coffee.jpg"), CameraPath.move("right", 0.1)
    photo.thumbnail((512, 512))
    photo.save("small.jpg")
    rivals = (
        lambda: camvig(f"generate small.jpg {SLIDE} -o out.mp4"),
        lambda: written(pipeline.shoot(unseen(Image.open("small.jpg")), path)),
    )
    in_turns(1, *rivals)
    whole, warm = in_turns(repeats, *rivals)
    report_ratio("The whole command on a 512 px photo", whole, "a warm process", warm)
    bare, helped, refused = in_turns(
        3 * repeats,
        lambda: python("pass"),
        lambda: camvig("--help"),
        lambda: camvig("generate small.jpg -o out.mp4 --no-such-flag", status=2),
    )
    report_ratio("camvig --help", helped, "a bare Python", bare)
    report_ratio("The refusal of a bad flag", refused, "a bare Python", bare)


def folder(pipeline: CamViGPipeline, repeats: int) -> None:
    photo, path = video_inputs()
    Path("photos").mkdir()
    for number in range(PHOTOS):
        unseen(photo).save(f"photos/{number}.jpg", quality=95)

    def warm() -> None:
        written(pipeline.shoot(unseen(Image.open("photos/0.jpg")), path))

    before = seconds(warm, repeats)
    whole = seconds(lambda: camvig(f"generate photos {SLIDE} --frames {FRAMES} -o clips/"))
    each = (before + seconds(warm, repeats)) / 2
    report_ratio(f"{PHOTOS} photos in one command", whole, "as many warm ones", PHOTOS * each)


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
    from transformers import LlamaConfig, LlamaForCausalLM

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
    ours, peer = in_turns(repeats, *rivals)
    report(f"{work}, {size / 1e6:.1f}M parameters", ours, peer)
    passes = []
    sample(model, prompt, Sampling(temperature=1), 0, lambda done, _: passes.append(done))
    print(f"  in {len(passes)} passes")
    with mock.patch.object(decoding, "LOOKAHEAD", 1):
        report("  with a pass for every token", seconds(rivals[0], 1), peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["video", "command", "folder"])
    parser.add_argument("--depthflow", metavar="PYTHON", help="of an environment with DepthFlow")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    pipeline = CamViGPipeline.from_pretrained()
    print(f"{pipeline.device}, {torch.get_num_threads()} threads, torch {torch.__version__}")
    depthflow = options.depthflow and str(Path(options.depthflow).absolute())
    with scratch_folder():
        if "video" in options.parts:
            video(pipeline, depthflow, options.repeats)
        if "command" in options.parts:
            command(pipeline, options.repeats)
        if "folder" in options.parts:
            folder(pipeline, options.repeats)
    if "operations" in options.parts:
        operations(pipeline)
    if "tokens" in options.parts:
        torch.manual_seed(0)
        by_token = VideoTransformer(SEVEN_MILLION, None).to(pipeline.device).eval()
        tokens(f"{NEW_TOKENS} tokens one by one", by_token, options.repeats)


if __name__ == "__main__":
    main()
