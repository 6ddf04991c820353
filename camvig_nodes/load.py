"""The weights, under ComfyUI's memory management."""

from pathlib import Path

from ..camvig_core import CamViGError, CamViGPipeline
from ..camvig_core.models.checkpoint import BUNDLED
from . import host
from .inputs import MODEL, Inputs, choice, socket

BUNDLED_NAME = "camvig-small (bundled)"
MODEL_INPUT = socket(MODEL, "From LoadCamViG.")


class Model:
    def __init__(self, pipeline: CamViGPipeline) -> None:
        self._pipeline = pipeline
        self._weights = host.Offloaded(pipeline.model)

    def ready(self, drawing_bytes: int = 0) -> CamViGPipeline:
        """The pipeline, with its weights on ComfyUI's device and room there to work."""
        # A large transformer's cache is smaller than its weights. A small one's fits in the
        # 0.8 GB that ComfyUI always leaves.
        cache_bytes = sum(weight.nbytes for weight in self._pipeline.model.parameters())
        self._weights.fetch(cache_bytes + drawing_bytes)
        return self._pipeline


class CamViGLoad:
    DESCRIPTION = "Loads the bundled weights, or a checkpoint from models/camvig."
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (MODEL,)
    RETURN_NAMES = ("model",)
    OUTPUT_TOOLTIPS = ("The tokenizers and the transformer.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        tooltip = "The bundled weights, or a .safetensors file in models/camvig."
        return {"required": {"checkpoint": choice(_checkpoints(), tooltip)}}

    @classmethod
    def VALIDATE_INPUTS(cls, checkpoint: str) -> bool:
        # Refused here, a missing file would let the other outputs run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, checkpoint: str | None = None) -> str:
        files = _checkpoints()
        return host.stamp([files[checkpoint]] if checkpoint in files else files.values())

    def run(self, checkpoint: str) -> tuple[Model]:
        file = _checkpoints().get(checkpoint.replace("\\", "/"))
        if file is None:
            raise CamViGError(f"There is no checkpoint {checkpoint!r} in models/camvig.")
        dino = host.dino_folder()
        return (Model(CamViGPipeline.from_pretrained(file, dino_folder=dino, device="cpu")),)


def _checkpoints() -> dict[str, Path]:
    return {BUNDLED_NAME: BUNDLED, **host.checkpoints()}
