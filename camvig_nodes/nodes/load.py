"""LoadCamViG loads the networks, and puts them under ComfyUI's memory management."""

from pathlib import Path

from ...camvig_core import CamViGError, CamViGPipeline
from ...camvig_core.io.tensor_file import DamagedFile, TensorFile
from ...camvig_core.models import inpainter as inpainters
from ...camvig_core.models.checkpoint import BUNDLED, load
from ...camvig_core.models.depth.dino import BACKBONES
from ...camvig_core.models.tokenizers.open_magvit2.tokenizer import OpenMagvit2Tokenizer
from .. import host
from ..inputs.declarations import MODEL, Inputs, advanced, choice
from ..inputs.model import Model

BUNDLED_NAME = "camvig-small (bundled)"
BUNDLED_INPAINTER = "camvig-inpainter (bundled)"


class CamViGLoad:
    DESCRIPTION = "Loads the bundled weights, or a checkpoint from models/camvig."
    RETURN_TYPES = (MODEL,)
    RETURN_NAMES = ("model",)
    OUTPUT_TOOLTIPS = ("The paper's model, the depth network and the inpainter.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        tooltip = "The bundled weights, or a .safetensors file in models/camvig."
        painter = "Paints what the photo hides: the bundled one, or your own in models/camvig."
        return {
            "required": {"checkpoint": choice(_names(_checkpoints(), "camvig"), tooltip)},
            "optional": {
                "inpainter": advanced(choice(_names(_inpainters(), "camvig_inpainter"), painter))
            },
        }

    @classmethod
    def VALIDATE_INPUTS(cls, checkpoint: str, inpainter: str = BUNDLED_INPAINTER) -> bool:
        # If a missing file were refused here, the other outputs would run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(
        cls, checkpoint: str | None = None, inpainter: str | None = BUNDLED_INPAINTER
    ) -> str:
        # A name that arrives by a link is None here, so then every file is watched.
        chosen = (checkpoint, _checkpoints()), (inpainter, _inpainters())
        return host.stamp(
            [file for name, files in chosen for key, file in files.items() if name in (key, None)]
        )

    def run(self, checkpoint: str, inpainter: str = BUNDLED_INPAINTER) -> tuple[Model]:
        painter = inpainters.load(_file("inpainter", inpainter, _inpainters()))
        model = load(_file("checkpoint", checkpoint, _checkpoints())).requires_grad_(False)
        pipeline = CamViGPipeline(model, painter)
        pipeline.depth.dino_folder = host.model_folder(pipeline.depth.config.backbone)
        # These load on first use. Load them now, so that ComfyUI counts them with the rest.
        pipeline.depth.load_backbone()
        if isinstance(model.tokenizer, OpenMagvit2Tokenizer):
            model.tokenizer.network()
        return (Model(pipeline),)


def _checkpoints() -> dict[str, Path]:
    return {BUNDLED_NAME: BUNDLED, **host.model_files()}


def _inpainters() -> dict[str, Path]:
    return {BUNDLED_INPAINTER: inpainters.BUNDLED, **host.model_files()}


def _file(kind: str, name: str, files: dict[str, Path]) -> Path:
    if (file := files.get(name.replace("\\", "/"))) is None:
        raise CamViGError(f"There is no {kind} {name!r} in models/camvig.", setting=kind)
    return file


def _names(files: dict[str, Path], header: str) -> list[str]:
    """List the files of one kind, which is told by a key in their metadata.

    A damaged file is listed, so that loading it says why, unless it is in another network's folder.
    """

    def may_fit(file: Path) -> bool:
        try:
            return header in TensorFile(file).metadata
        except DamagedFile:
            return not (file.parent.name in BACKBONES or file.with_name("config.json").exists())

    return [name for name, file in files.items() if may_fit(file)]
