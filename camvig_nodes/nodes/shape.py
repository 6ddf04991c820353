"""Shape gathers what the user knows of a photo's depth and subject on one wire."""

from pathlib import Path
from typing import Any

from torch import Tensor

from ...camvig_core import CamViGError, Finish
from ...camvig_core.camera.path import DEFAULT_FOV
from ...camvig_core.models.depth.dino import BACKBONES
from ...camvig_core.models.depth.outside import OutsideDepth
from ...camvig_core.scene.settings import MAX_DEPTH_STRENGTH
from .. import host
from ..inputs.declarations import SHAPE, Inputs, choice, number, socket
from ..inputs.depth import DEPTH, METRIC, NEAR
from ..inputs.geometry import GEOMETRY, depth_maps_of, lenses_of
from ..inputs.images import as_masks
from ..inputs.shape import AS_ESTIMATED, Shape

OWN_NETWORK = "CamViG's own"


class CamViGShape:
    DESCRIPTION = "Gives a photo your own depth or subject, on one wire for every node."
    RETURN_TYPES = (SHAPE, "FLOAT")
    RETURN_NAMES = ("shape", "fov")
    OUTPUT_TOOLTIPS = (
        "For every node that has a shape input.",
        "The geometry's horizontal field of view, or else 55. For a path node's fov.",
    )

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
                "subject_mask": socket("MASK", "1 on one thing, to keep it whole and in front."),
                "geometry": socket(
                    GEOMETRY, "From ComfyUI's MoGe or Depth Anything 3: depth, sky and lens."
                ),
                "depth": DEPTH,
                "metric_depth": METRIC,
                "near": NEAR,
            },
        }

    @classmethod
    def VALIDATE_INPUTS(cls, depth_model: str) -> bool:
        # If a missing folder were refused here, the other outputs would run and end in "success".
        return True

    @classmethod
    def IS_CHANGED(cls, depth_model: str | None = None, **_: object) -> str:
        # A name that arrives by a link is None here, so then every folder is watched.
        folders = [folder for name, folder in _folders().items() if depth_model in (name, None)]
        return host.stamp([file for folder in folders for file in sorted(folder.iterdir())])

    def run(
        self,
        depth_strength: float,
        depth_model: str,
        subject_mask: Tensor | None = None,
        geometry: dict[str, Any] | None = None,
        depth: Tensor | None = None,
        metric_depth: bool = False,
        near: str = "bright",
    ) -> tuple[Shape, float]:
        Finish(depth_strength=depth_strength)  # refuses a bad value on the node that has the widget
        if geometry is not None and depth is not None:
            raise CamViGError("Both geometry and depth are wired. Unplug one.")
        folder = _folders().get(depth_model)
        if folder is None and depth_model != OWN_NETWORK:
            raise CamViGError(
                f"There is no depth model {depth_model!r} in models/camvig. Its folder needs "
                "config.json, preprocessor_config.json and model.safetensors."
            )
        if (stamp := depth_model + self.IS_CHANGED(depth_model)) != self._stamp:
            self._depth_model = host.Offloaded(OutsideDepth(folder)) if folder else None
            self._stamp = stamp
        shape = Shape(
            depth_strength,
            () if subject_mask is None else tuple(as_masks("subject_mask", subject_mask)),
            () if geometry is None else depth_maps_of(geometry),
            () if geometry is None else lenses_of(geometry),
            self._depth_model,
        )
        return shape.with_depth(depth, metric_depth, near), shape.lens(0) or DEFAULT_FOV


def _folders() -> dict[str, Path]:
    """List the depth models' folders by name. A workflow can choose only among these."""
    return {
        name.rpartition("/")[0]: file.parent
        for name, file in host.model_files().items()
        if "/" in name
        and file.with_name("config.json").is_file()
        and file.parent.name not in BACKBONES
    }
