"""The base class of the nodes that load one `file` from ComfyUI's folders."""

from .. import host
from .declarations import Inputs, choice


class FileNode:
    SUFFIXES: tuple[str, ...]
    FILE_TOOLTIP: str

    @classmethod
    def file_names(cls) -> list[str]:
        return host.input_names(cls.SUFFIXES)

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        file = choice(cls.file_names(), cls.FILE_TOOLTIP, camvig_suffixes=cls.SUFFIXES)
        return {"required": {"file": file}}

    @classmethod
    def VALIDATE_INPUTS(cls, file: str) -> bool:
        # If a missing file were refused here, the other outputs would run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, file: str | None = None) -> str | float:
        # A name that arrives by a link is None here. NaN makes ComfyUI run the node every time.
        return float("nan") if file is None else host.input_stamp(file)
