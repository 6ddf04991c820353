"""The options that choose the model, and how it samples."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch

from ..models.transformer.sampling import Sampling
from ..pipeline import CamViGPipeline

WEIGHT_OPTIONS = ("checkpoint", "dino_folder")
SAMPLING_OPTIONS = ("temperature", "top_k", "guidance")

Loader = Callable[[], CamViGPipeline]
"""Called only once the quick refusals are past."""


def add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--checkpoint", metavar="FILE", help="or a Hugging Face repository (default: our weights)")
    add("--dino-folder", type=Path, metavar="DIR", help="a local copy of the checkpoint's DINOv2")
    add("--device", type=_device, help="cpu, cuda or mps (default: the fastest present)")
    add("--temperature", type=float, default=Sampling.temperature, help="default: %(default)g")
    add("--top-k", type=int, default=Sampling.top_k, metavar="K", help="default: all")
    add("--guidance", type=float, default=Sampling.guidance, help="default: %(default)g")


def sampling_from(options: argparse.Namespace) -> Sampling:
    return Sampling(options.temperature, options.top_k, options.guidance)


def pipeline_from(options: argparse.Namespace) -> CamViGPipeline:
    from transformers.utils import logging  # slow, so not before the quick refusals

    logging.disable_progress_bar()  # its bar would stay on the screen, above any refusal
    logging.set_verbosity_error()  # and so would its table of a depth model's missing weights
    return CamViGPipeline.from_pretrained(
        options.checkpoint,
        dino_folder=options.dino_folder,
        device=options.device,
        depth_model=options.depth_model,
    )


def _device(text: str) -> torch.device:
    try:
        return torch.ones(1, device=text).device
    except (AssertionError, ImportError, RuntimeError):  # which one depends on the build
        raise argparse.ArgumentTypeError(f"this torch has no device {text!r}") from None
