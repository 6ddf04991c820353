"""LoadDepth reads a depth map at its full precision, which Load Image does not keep."""

from torch import Tensor

from ...camvig_core.depth_file import SUFFIXES, read_depth
from .. import host
from ..inputs.file_node import FileNode


class CamViGLoadDepth(FileNode):
    DESCRIPTION = "Loads a depth map whole: 8-bit, 16-bit or float pictures, EXR, .npy or .npz."
    RETURN_TYPES = ("IMAGE",)
    RETURN_NAMES = ("depth",)
    OUTPUT_TOOLTIPS = ("For a depth input. The values are the file's, not 0..1.",)
    SUFFIXES = SUFFIXES
    FILE_TOOLTIP = "A depth map in ComfyUI's input folder."

    def run(self, file: str) -> tuple[Tensor]:
        return (read_depth(host.input_file(file or ""))[None, ..., None].repeat(1, 1, 1, 3),)
