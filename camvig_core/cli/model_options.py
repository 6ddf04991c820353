"""Loading the model that the flags ask for. A saved scene needs none, so its code loads late."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

import torch

from ..errors import CamViGError

if TYPE_CHECKING:
    from .. import CamViGPipeline, Sampling

WEIGHT_OPTIONS = ("checkpoint", "inpainter", "dino_folder")
SAMPLING_OPTIONS = ("temperature", "top_k", "guidance")


def check_device(name: str | None) -> None:
    try:
        torch.ones(1, device=name)
    except (AssertionError, ImportError, RuntimeError):  # which one depends on torch's build
        raise CamViGError(f"This torch has no device {name!r}.", setting="device") from None


def sampling_from(options: argparse.Namespace) -> Sampling:
    from .. import Sampling

    return Sampling(
        **{name: getattr(options, name) for name in options.given & {*SAMPLING_OPTIONS}}
    )


def pipeline_from(options: argparse.Namespace) -> CamViGPipeline:
    from .. import CamViGPipeline

    if options.depth_model is not None:
        from transformers.utils import logging

        logging.disable_progress_bar()  # its bar would stay on the screen, above any refusal
        logging.set_verbosity_error()  # and so would its table of missing weights
    return CamViGPipeline.from_pretrained(
        options.checkpoint,
        inpainter=options.inpainter,
        dino_folder=options.dino_folder,
        device=options.device,
        depth_model=options.depth_model,
    )
