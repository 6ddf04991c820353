"""Runs any depth-estimation model of `transformers`, such as Depth Anything or DPT."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ...errors import CamViGError
from ...image.raster import Shape, quantise, resize, shape_of
from ..hub import model_folder

FILES = ("config.json", "preprocessor_config.json", "*.safetensors")
_NEVER_RUN = "neck.fusion_stage.layers.0.residual_layer1."
"""The first fusion layer has no residual to add, and Intel's DPT files leave its weights out."""


class OutsideDepth(nn.Module):
    def __init__(self, name: str | Path) -> None:
        """Load onto the CPU from a folder or a Hugging Face repository. None of its code runs."""
        super().__init__()
        folder = model_folder(name)
        if not folder.is_dir():
            raise CamViGError(f"There is no depth model's folder at {name}.")
        for pattern in FILES:
            if not any(folder.glob(pattern)):
                raise CamViGError(f"The depth model {name} has no {pattern} file.")
        # These imports take seconds, which would delay ComfyUI's start.
        from transformers import AutoImageProcessor, AutoModelForDepthEstimation

        safely: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        try:
            with torch.random.fork_rng([]):
                self.network, found = AutoModelForDepthEstimation.from_pretrained(
                    folder, use_safetensors=True, output_loading_info=True, **safely
                )
            self.processor = AutoImageProcessor.from_pretrained(folder, **safely)
        except Exception as error:  # transformers and safetensors each have their own kinds
            reason = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise CamViGError(f"transformers cannot load {name} for depth: {reason}.") from error
        if missing := sorted(key for key in found["missing_keys"] if _NEVER_RUN not in key):
            raise CamViGError(f"The depth model {name} lacks its weight {missing[0]!r}.")
        if self.network.config.model_type == "zoedepth" and not find_spec("torchvision"):
            raise CamViGError(f"The depth model {name} needs torchvision: install that package.")
        self.metric = _is_metric(self.network.config)
        self.identity = object()
        """A cache key for this model's results, which does not keep its weights in memory."""
        self.float().requires_grad_(False).eval()

    def forward(self, photo: Tensor, shape: Shape) -> Tensor:
        """Return a depth map of that shape for an (H, W, 3) photo in 0..1, both on the CPU.

        It holds distances if the model is `metric`, or else disparity of unknown scale and shift.
        """
        inputs = self.processor(Image.fromarray(quantise(photo).numpy()), return_tensors="pt")
        outputs = self.network(**inputs.to(self.network.device))
        # The size must be the photo's own. ZoeDepth works out from it how much padding to remove.
        (found,) = self.processor.post_process_depth_estimation(outputs, [shape_of(photo)])
        return resize(found["predicted_depth"].reshape(shape_of(photo)).cpu().contiguous(), shape)


def _is_metric(config: Any) -> bool:
    if config.model_type == "dpt":  # MiDaS is relative, and DINOv2's own heads are in metres
        return getattr(config.backbone_config, "model_type", None) == "dinov2"
    return getattr(config, "depth_estimation_type", "metric") == "metric"
