"""Overlay adds a picture, such as a title, that stands in the scene."""

from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError
from ...camvig_core.errors import warn
from ...camvig_core.io.photo import to_tensor
from ...camvig_core.render.look import FARTHEST_OVERLAY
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
                "transparency": socket(
                    "MASK",
                    "1 where the picture is clear. One straight from Load Image needs none.",
                ),
            },
        }

    def settings(  # type: ignore[override]
        self, overlay: Tensor, overlay_depth: float, transparency: Tensor | None = None
    ) -> dict[str, Any]:
        if len(pictures := as_batch("overlay", overlay)) > 1:
            raise CamViGError(f"An overlay is one picture, and this is a batch of {len(pictures)}.")
        (picture,) = with_transparency(pictures, transparency)
        if (to_tensor(picture, alpha=True)[..., 3] == 1).all():
            warn(
                "The overlay has no transparency, so it is drawn as a solid card. For a title, "
                "wire its mask to transparency."
            )
        return {"overlay": picture, "overlay_depth": overlay_depth or None}

    def repeated(self) -> None:
        raise CamViGError(
            "A video has one overlay, and an earlier Overlay is in this chain. Put both pictures "
            "on one canvas."
        )
