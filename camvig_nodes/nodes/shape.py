"""What the user knows of a photo's shape, which Generate, BuildScene and PickPoint read alike."""

from pathlib import Path

from torch import Tensor

from ...camvig_core import CamViGError, Finish
from ...camvig_core.models.depth.dino import BACKBONES
from ...camvig_core.models.depth.outside import OutsideDepth
from ...camvig_core.scene.settings import MAX_DEPTH_STRENGTH
from .. import host
from ..inputs.declarations import SHAPE, Inputs, choice, number, socket
from ..inputs.images import as_batch
from ..inputs.shape import AS_ESTIMATED, Shape

OWN_NETWORK = "CamViG's own"


class CamViGShape:
    DESCRIPTION = "Corrects a photo's 3D shape: marks its subject, or changes its depth."
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (SHAPE,)
    RETURN_NAMES = ("shape",)
    OUTPUT_TOOLTIPS = ("For Generate or BuildScene, and for PickPoint.",)

    def __init__(self) -> None:
        # ComfyUI keeps a node between runs, so another strength or mask loads nothing again.
        self._stamp, self._depth_model = "", AS_ESTIMATED.depth_model

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "depth_strength": number(
                    1, 0, MAX_DEPTH_STRENGTH, 0.05, "0 is a flat card; 2 doubles the parallax."
                ),
                "depth_model": choice(
                    (OWN_NETWORK, *_folders()),
                    "A transformers depth model's folder in models/camvig, such as Depth Anything.",
                ),
            },
            "optional": {
                "subject_mask": socket("MASK", "1 on one thing, to keep it whole and in front.")
            },
        }

    @classmethod
    def VALIDATE_INPUTS(cls, depth_model: str) -> bool:
        # Refused here, a missing folder would let the other outputs run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, depth_model: str | None = None, **_: object) -> str:
        """A name that comes by a link is None, and could be any folder's."""
        folders = [folder for name, folder in _folders().items() if depth_model in (name, None)]
        return host.stamp([file for folder in folders for file in sorted(folder.iterdir())])

    def run(
        self, depth_strength: float, depth_model: str, subject_mask: Tensor | None = None
    ) -> tuple[Shape]:
        Finish(depth_strength=depth_strength)  # refuses it here, where its widget is
        if subject_mask is not None:
            masks = subject_mask[None] if subject_mask.ndim == 2 else subject_mask
            # Resampling leaves a mask a little outside 0..1.
            subject_mask = as_batch("subject_mask", masks)[..., 0].float().clamp(0, 1)
        folder = _folders().get(depth_model)
        if folder is None and depth_model != OWN_NETWORK:
            raise CamViGError(
                f"There is no depth model {depth_model!r} in models/camvig. Its folder needs "
                "config.json, preprocessor_config.json and model.safetensors."
            )
        if (stamp := depth_model + self.IS_CHANGED(depth_model)) != self._stamp:
            self._depth_model = host.Offloaded(OutsideDepth(folder)) if folder else None
            self._stamp = stamp
        return (Shape(depth_strength, subject_mask, self._depth_model),)


def _folders() -> dict[str, Path]:
    """A workflow's text is only ever looked up here, so it can name no other place."""
    return {
        name.rpartition("/")[0]: file.parent
        for name, file in host.model_files().items()
        if "/" in name
        and file.with_name("config.json").is_file()
        and file.parent.name not in BACKBONES
    }
