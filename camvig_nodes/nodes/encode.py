"""Encode turns a video into tokens."""

from torch import Tensor

from ..inputs.declarations import TOKENS, Inputs, socket
from ..inputs.images import as_batch
from ..inputs.model import MODEL_INPUT, Model


class CamViGEncode:
    DESCRIPTION = "Encodes a video as 5x16x16 tokens."
    RETURN_TYPES = (TOKENS,)
    RETURN_NAMES = ("tokens",)
    OUTPUT_TOOLTIPS = ("For Decode, Generate or BuildScene.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        frames = socket("IMAGE", "Any video. 17 evenly spaced frames are squashed to 128x128.")
        return {"required": {"model": MODEL_INPUT, "frames": frames}}

    def run(self, model: Model, frames: Tensor) -> tuple[Tensor]:
        return (model.ready().encode(as_batch("frames", frames)),)
