"""Decode turns video tokens into the native clip. It never sees a path."""

from torch import Tensor

from ...camvig_core import CamViGError
from .. import host
from ..inputs.declarations import TOKENS, Inputs, socket
from ..inputs.images import as_batch
from ..inputs.model import MODEL_INPUT, Model


class CamViGDecode:
    DESCRIPTION = "Decodes video tokens into the native clip: 17 frames of 128x128."
    RETURN_TYPES = ("IMAGE",)
    RETURN_NAMES = ("native",)
    INPUT_IS_LIST = True  # tokens come as a list and their photos as a batch, which we pair
    OUTPUT_IS_LIST = (True,)
    OUTPUT_TOOLTIPS = ("17 frames of 128x128.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "model": MODEL_INPUT,
                "tokens": socket(TOKENS, "From Encode, NativeClip or Generate."),
                "photo": socket("IMAGE", "The picture that the tokens move: one, or one a clip."),
            }
        }

    def run(
        self, model: list[Model], tokens: list[Tensor], photo: list[Tensor]
    ) -> tuple[list[Tensor]]:
        pairs = zip(tokens, _photos_for(len(tokens), photo), strict=True)
        bar, clips = host.Progress(), []
        for index, (clip, picture) in enumerate(pairs):
            # Like ComfyUI, repeat the last model if that list is the shorter one.
            clips.append(model[min(index, len(model) - 1)].ready().decode(clip, picture).frames)
            bar(index + 1, len(tokens))
        return (clips,)


def _photos_for(clips: int, given: list[Tensor]) -> list[Tensor]:
    """Pair a photo with each clip: each video's first frame, a batch's photos, or one for all."""
    batches = [as_batch("photo", each) for each in given]
    if len(batches) == clips:
        return [batch[0] for batch in batches]
    photos = [picture for batch in batches for picture in batch]
    if len(photos) not in (1, clips):
        raise CamViGError(f"There are {len(photos)} photos for {clips} clips of tokens.")
    return photos * (clips // len(photos))
