"""What the nodes that load one `file` from ComfyUI's folders share."""

from ...camvig_core import CamViGError
from .. import host
from .declarations import Inputs, choice


class FileNode:
    SUFFIXES: tuple[str, ...]
    FILE_TOOLTIP: str

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        names = host.input_names(cls.SUFFIXES)
        return {"required": {"file": choice(names, cls.FILE_TOOLTIP, camvig_suffixes=cls.SUFFIXES)}}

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
