"""The value on a `model` wire: a pipeline whose weights ComfyUI moves between devices."""

from typing import Any

from ...camvig_core import CamViGPipeline
from ...camvig_core.models.depth.outside import OutsideDepth
from .. import host
from .declarations import MODEL, socket

MODEL_INPUT = socket(MODEL, "From LoadCamViG.")


class Model:
    def __init__(self, pipeline: CamViGPipeline) -> None:
        self._pipeline = pipeline
        self._weights: list[host.Offloaded[Any]] = [*map(host.Offloaded, pipeline.networks)]

    def ready(self, depth_model: host.Offloaded[OutsideDepth] | None = None) -> CamViGPipeline:
        """Move the weights to ComfyUI's device, make room there, and return the pipeline."""
        # A large transformer's cache is smaller than its weights. A small one's fits in the
        # 0.8 GB that ComfyUI always leaves.
        weights = [*self._weights, depth_model] if depth_model else self._weights
        host.fetch(weights, sum(x.nbytes for each in weights for x in each.module.parameters()))
        return self._pipeline.with_depth_model(depth_model.module if depth_model else None)
