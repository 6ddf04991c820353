"""Any depth-estimation model of `transformers`, in place of our depth network."""

from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from ...errors import CamViGError
from ...image.raster import Shape, quantise
from ..hub import model_folder

FILES = ("config.json", "preprocessor_config.json", "*.safetensors")
_NEVER_RUN = "neck.fusion_stage.layers.0.residual_layer1."
"""The first fusion layer has no residual to add, and Intel's DPT files leave its weights out."""


class OutsideDepth(nn.Module):
    def __init__(self, name: str | Path) -> None:
        """On the CPU, from a folder or a Hugging Face repository. None of its code is run."""
        super().__init__()
        folder = model_folder(name)
        if not folder.is_dir():
            raise CamViGError(f"There is no depth model's folder at {name}.")
        for pattern in FILES:
            if not any(folder.glob(pattern)):
                raise CamViGError(f"The depth model {name} has no {pattern} file.")
        # These take seconds, which a host's start should not pay.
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
        self.metric = _is_metric(self.network.config)
        self.identity = object()
        """To remember its results by, without keeping its weights alive."""
        self.float().requires_grad_(False).eval()

    def forward(self, photo: Tensor, shape: Shape) -> Tensor:
        """A map of that shape for an (H, W, 3) photo in 0..1, both on the CPU: distances if
        `metric`, or else disparity of unknown scale and shift."""
        inputs = self.processor(Image.fromarray(quantise(photo).numpy()), return_tensors="pt")
        outputs = self.network(**inputs.to(self.network.device))
        (found,) = self.processor.post_process_depth_estimation(outputs, [shape])
        return found["predicted_depth"].reshape(shape).cpu()


def _is_metric(config: Any) -> bool:
    if config.model_type == "dpt":  # MiDaS is relative, and DINOv2's own heads are in metres
        return getattr(config.backbone_config, "model_type", None) == "dinov2"
    return getattr(config, "depth_estimation_type", "metric") == "metric"
