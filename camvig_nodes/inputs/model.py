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
        self._weights = host.Offloaded(pipeline.model)

    def ready(self, depth_model: host.Offloaded[OutsideDepth] | None = None) -> CamViGPipeline:
        """The pipeline, with its weights on ComfyUI's device and room there to work."""
        # A large transformer's cache is smaller than its weights. A small one's fits in the
        # 0.8 GB that ComfyUI always leaves.
        weights: list[host.Offloaded[Any]] = (
            [self._weights, depth_model] if depth_model else [self._weights]
        )
        host.fetch(weights, sum(x.nbytes for each in weights for x in each.module.parameters()))
        return self._pipeline.with_depth_model(depth_model.module if depth_model else None)
