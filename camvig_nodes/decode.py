"""The detokenizer. It never sees a path."""

from torch import Tensor

from .images import as_batch
from .inputs import TOKENS, Inputs, socket
from .load import MODEL_INPUT, Model


class CamViGDecode:
    DESCRIPTION = "Decodes video tokens into the native clip: 17 frames of 128x128."
    CATEGORY = "CamViG/tokens"
    FUNCTION = "run"
    RETURN_TYPES = ("IMAGE",)
    RETURN_NAMES = ("native",)
    OUTPUT_TOOLTIPS = ("17 frames of 128x128.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "model": MODEL_INPUT,
                "tokens": socket(TOKENS, "From Encode, NativeClip or Generate."),
                "photo": socket(
                    "IMAGE", "The picture that the tokens move; of a batch, the first."
                ),
            }
        }

    def run(self, model: Model, tokens: Tensor, photo: Tensor) -> tuple[Tensor]:
        return (model.ready().decode(tokens, as_batch("photo", photo)[0]).frames,)
