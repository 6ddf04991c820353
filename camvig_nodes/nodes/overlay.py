"""A picture that stands in the scene."""

from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError
from ...camvig_core.render.looks.look import FARTHEST_OVERLAY
from ..inputs.declarations import Inputs, number, socket
from ..inputs.images import as_batch, with_transparency
from ..inputs.look_node import LOOK_INPUT, LookNode


class CamViGOverlay(LookNode):
    DESCRIPTION = "Stands a title or a logo in the scene, so that the subject passes in front."

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {
                "overlay": socket("IMAGE", "One picture, which is fitted into the frame."),
                "overlay_depth": number(
                    0, 0, FARTHEST_OVERLAY, 0.1, "In median depths. 0 is just behind the subject."
                ),
            },
            "optional": {
                "look": LOOK_INPUT,
                "transparency": socket("MASK", "The picture's mask from Load Image: 1 is clear."),
            },
        }

    def settings(  # type: ignore[override]
        self, overlay: Tensor, overlay_depth: float, transparency: Tensor | None = None
    ) -> dict[str, Any]:
        if len(pictures := as_batch("overlay", overlay)) > 1:
            raise CamViGError(f"An overlay is one picture, and this is a batch of {len(pictures)}.")
        (picture,) = with_transparency(pictures, transparency)
        return {"overlay": picture, "overlay_depth": overlay_depth or None}
