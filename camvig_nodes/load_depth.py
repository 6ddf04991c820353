"""A depth map from a file, with all its bits, which ComfyUI's Load Image does not keep."""

from torch import Tensor

from ..camvig_core import CamViGError
from ..camvig_core.depth_file import SUFFIXES, read_depth
from . import host
from .inputs import Inputs, choice


class CamViGLoadDepth:
    DESCRIPTION = "Loads a depth map whole: 8-bit, 16-bit or float pictures, EXR, .npy or .npz."
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = ("IMAGE",)
    RETURN_NAMES = ("depth",)
    OUTPUT_TOOLTIPS = ("For Generate and PickPoint. The values are the file's, not 0..1.",)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        tooltip = "A depth map in ComfyUI's input folder."
        file = choice(host.input_names(SUFFIXES), tooltip, camvig_suffixes=SUFFIXES)
        return {"required": {"file": file}}

    @classmethod
    def VALIDATE_INPUTS(cls, file: str) -> bool:
        # Refused here, a missing file would let the other outputs run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, file: str | None = None) -> str | float:
        if file is None:
            return float("nan")  # it comes by a link, so we cannot know which file to watch
        try:
            return host.stamp([host.input_file(file)])
        except CamViGError:
            return ""

    def run(self, file: str) -> tuple[Tensor]:
        return (read_depth(host.input_file(file or ""))[None, ..., None].repeat(1, 1, 1, 3),)
