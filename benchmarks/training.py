"""Training throughput on one GPU, beside a Llama of the transformer's size. Use an idle card.

python benchmarks/training.py [--capture FOLDER] [--toy] [field] [magvit] [transformer] [llama]

Clips are rendered from a radiance field, and both stages then read them from disk through the real
training loop. Warm-up steps, which include compilation, are not timed. The full sizes need a card
of 80 GB. `--toy` shrinks everything, to check the script on a CPU.
"""

import argparse
import gc
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from camvig_core.models.blocks import Block
from camvig_core.models.model import CamViG, ModelConfig, paper
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.decoding import TOKENS
from camvig_core.models.transformer.model import TransformerConfig
from camvig_trainer.data.shards import TrainingData
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.run.parallel import World
from camvig_trainer.scenes.capture import CaptureSource
from camvig_trainer.scenes.field.fit import FitSettings
from camvig_trainer.stages import magvit, transformer
from camvig_trainer.task import Task

ROWS = ("field", "magvit", "transformer", "llama")
DEVICE = World.current().device
WARM_UP, TIMED = 4, 16
"""Steps. The timed ones span whole periods of the lazy R1 penalty."""
TINY_TOKENIZER = MagvitConfig((8,), 1, 0)


class Timed(Exception):
    """Ends a training loop before it validates and saves, which is not part of the measure."""


class Stopwatch:
    """Call it before each step. After the timed steps it sets `seconds` and raises `Timed`."""

    def __init__(self) -> None:
        self.steps, self.began, self.seconds = 0, 0.0, 0.0

    def __call__(self, *_: object) -> None:
        if self.steps in (WARM_UP, WARM_UP + TIMED):
            if DEVICE.type == "cuda":
                torch.cuda.synchronize()
            self.began, self.seconds = time.perf_counter(), time.perf_counter() - self.began
        if self.steps == WARM_UP + TIMED:
            raise Timed
        self.steps += 1


def report(work: str, clips: int, seconds: float, note: str = "") -> None:
    memory = torch.cuda.max_memory_allocated() / 1e9 if DEVICE.type == "cuda" else 0
    print(f"{work:44}{clips / seconds:9.2f}{memory:9.1f}  {note}", flush=True)


def free_memory() -> None:
    """Release what the last row left on the card, and start measuring the peak again."""
    gc.collect()
    if DEVICE.type == "cuda":
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def field_clips(capture: Path | None, folder: Path, toy: bool) -> TrainingData:
    """Fit a field, then time the making of whole clips, with their camera search and files."""
    source = CaptureSource(path=str(capture or ""), demo=not capture, whole=True, held_out=1)
    source = (
        replace(source, clips=1, fit=FitSettings(100, 512, 32))
        if toy
        else replace(source, clips=128)
    )
    source.reconstruct(folder, 0)
    began = time.perf_counter()
    data = source.build(folder, 0)
    report("Whole clips from a radiance field", source.clips + 1, time.perf_counter() - began)
    return data


def time_stage(work: str, task: Task, loop: LoopSettings, folder: Path) -> None:
    free_memory()
    stopwatch = Stopwatch()
    task.register_forward_pre_hook(stopwatch)
    with suppress(Timed):
        train(task, replace(loop, steps=WARM_UP + TIMED + 1, save_minutes=1e6), folder)
    began = time.perf_counter()
    task.batch(range(loop.batch))
    share = (time.perf_counter() - began) / (stopwatch.seconds / TIMED)
    note = f"one core builds a batch in {share:.0%} of a step"
    report(work, TIMED * loop.batch, stopwatch.seconds, note)


def time_llama(config: TransformerConfig, batch: int) -> None:
    """Time eager steps on made-up tokens, with the same width, depth, length and optimizer."""
    free_memory()
    with torch.device(DEVICE):
        llama = LlamaForCausalLM(
            LlamaConfig(
                vocab_size=1024,  # as many logits as the factorised head has
                hidden_size=config.width,
                intermediate_size=Block(config.width, config.heads).shrink.in_features,
                num_hidden_layers=config.layers,
                num_attention_heads=config.heads,
                use_cache=False,
            )
        )
        tokens = torch.randint(1024, (batch, config.prefix + TOKENS))
    optimizer, stopwatch = torch.optim.AdamW(llama.parameters(), fused=True), Stopwatch()
    with suppress(Timed):
        while True:
            stopwatch()
            with torch.autocast(DEVICE.type, torch.bfloat16):
                loss = llama(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    report("Llama of that size, eager, with no data", TIMED * batch, stopwatch.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; default: all")
    parser.add_argument("--capture", type=Path, help="default: photos of a rendered scene")
    parser.add_argument("--toy", action="store_true", help="tiny models, for a CPU")
    options = parser.parse_args()
    rows, toy = set(options.rows or ROWS), options.toy
    if not rows <= set(ROWS):
        parser.error(f"the rows are {', '.join(ROWS)}")
    if DEVICE.type != "cuda" and not toy:
        parser.error("the full sizes need a CUDA GPU; --toy runs without one")

    config, settings = paper(), magvit.Settings(perceptual=0)
    loop = LoopSettings(batch=1 if toy else 16, learning_rate=1e-4, precision="bfloat16")
    if toy:
        small = replace(config.transformer, width=32, layers=1, heads=2)
        config = ModelConfig(TINY_TOKENIZER, config.codec, small)
        settings = replace(settings, crop=16, frames=5, discriminator_widths=(4, 4))
    print(torch.cuda.get_device_name() if DEVICE.type == "cuda" else "CPU", torch.__version__)
    print(f"{'':44}{'clips/s':>9}{'GPU GB':>9}")

    def model(**parts: object) -> CamViG:
        torch.manual_seed(0)
        whole = ModelConfig(**{"tokenizer": config.tokenizer} | parts)  # with the path codec
        return CamViG(whole).to(DEVICE).requires_grad_(False)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if rows - {"llama"}:
            data = field_clips(options.capture, folder, toy)
        if "magvit" in rows:
            time_stage(
                "The magvit stage, discriminator on",
                magvit.MagvitTask(model(), data, settings, 0),
                replace(loop, batch=1 if toy else 8, checkpoint_activations=True),
                folder / "magvit",
            )
        if "transformer" in rows:
            # Tokens are made once before training, so the tokenizer's size does not matter here.
            parts = {"tokenizer": TINY_TOKENIZER, "transformer": config.transformer}
            time_stage(
                "The transformer stage, on a 70/30 mix",
                transformer.TransformerTask(model(**parts), data, transformer.Settings(), 0),
                loop,
                folder / "transformer",
            )
    if "llama" in rows:
        time_llama(config.transformer, loop.batch)


if __name__ == "__main__":
    main()
