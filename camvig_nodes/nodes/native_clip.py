"""NativeClip runs the paper's model alone, with no scene or renderer."""

from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath, Sampling
from .. import host
from ..inputs.declarations import PATH, TOKENS, Inputs, socket
from ..inputs.images import as_batch
from ..inputs.model import MODEL_INPUT, Model
from ..inputs.sampling import SAMPLING, SEED


class CamViGNativeClip:
    DESCRIPTION = "Samples video tokens for a photo and a path, and shows them as the native clip."
    RETURN_TYPES = ("IMAGE", TOKENS)
    RETURN_NAMES = ("native", "tokens")
    OUTPUT_IS_LIST = (True, True)
    OUTPUT_TOOLTIPS = ("17 frames of 128x128.", "5x16x16 video tokens.")

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "model": MODEL_INPUT,
                "photo": socket("IMAGE", "The first frame. A batch gives a clip for each photo."),
                "seed": SEED,
                **SAMPLING,
            },
            "optional": {"path": socket(PATH, "Without one, the model picks its own motion.")},
        }

    def run(
        self,
        model: Model,
        photo: Tensor,
        seed: int,
        path: CameraPath | None = None,
        **sampling: Any,
    ) -> tuple[list[Tensor], list[Tensor]]:
        photo = as_batch("photo", photo)
        pipeline, bar, clips, tokens = model.ready(), host.Progress(), [], []
        for picture, job in zip(photo, bar.shared(len(photo)), strict=True):
            tokens.append(pipeline.generate_tokens(picture, path, seed, Sampling(**sampling), job))
            clips.append(pipeline.decode(tokens[-1], picture).frames)
            job(1, 1, clips[-1][-1])
        return clips, tokens
