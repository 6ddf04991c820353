"""The weights, under ComfyUI's memory management."""

from pathlib import Path

from ...camvig_core import CamViGError, CamViGPipeline
from ...camvig_core.io.tensor_file import DamagedFile, TensorFile
from ...camvig_core.models.checkpoint import BUNDLED, load
from ...camvig_core.models.depth.dino import BACKBONES
from .. import host
from ..inputs.declarations import MODEL, Inputs, choice
from ..inputs.model import Model

BUNDLED_NAME = "camvig-small (bundled)"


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
        names = [name for name, file in _files().items() if _may_be_checkpoint(file)]
        return {"required": {"checkpoint": choice(names, tooltip)}}

    @classmethod
    def VALIDATE_INPUTS(cls, checkpoint: str) -> bool:
        # Refused here, a missing file would let the other outputs run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, checkpoint: str | None = None) -> str:
        files = _files()
        return host.stamp([files[checkpoint]] if checkpoint in files else files.values())

    def run(self, checkpoint: str) -> tuple[Model]:
        file = _files().get(checkpoint.replace("\\", "/"))
        if file is None:
            raise CamViGError(f"There is no checkpoint {checkpoint!r} in models/camvig.")
        model = load(file).requires_grad_(False)
        if backbone := getattr(model.config.tokenizer, "backbone", None):
            model.tokenizer.load_prior(host.model_folder(backbone))
        return (Model(CamViGPipeline(model)),)


def _files() -> dict[str, Path]:
    return {BUNDLED_NAME: BUNDLED, **host.model_files()}


def _may_be_checkpoint(file: Path) -> bool:
    """Scenes and other networks are safetensors too. A damaged file is listed, so that choosing it
    says what is wrong, unless it lies in another network's folder."""
    try:
        return "camvig" in TensorFile(file).metadata
    except DamagedFile:
        return not (file.parent.name in BACKBONES or file.with_name("config.json").exists())
