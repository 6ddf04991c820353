"""FlowEval measures whether the camera obeyed, in a video from any generator."""

from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath
from ...camvig_core.clip import SIZE
from ...camvig_core.metrics.evaluate import evaluate
from .. import host
from ..inputs.declarations import PATH, Inputs, socket
from ..inputs.images import as_batch

_NUMBERS = {
    "total_flow_mse": "The paper's metric, against the reference. Lower is better.",
    "direction_agreement": "Against the path: 1 is as asked, -1 the opposite.",
    "rotation_error": "Against the path: the largest error, in degrees.",
    "parallax": "How differently near and far move: 0 for a turn or a flat card.",
    "speed": "Measured over asked motion.",
}


class CamViGFlowEval:
    DESCRIPTION = "Measures whether a video's camera follows a path, or matches a reference video."
    OUTPUT_NODE = True
    RETURN_TYPES = ("STRING", "IMAGE", "IMAGE", "BOOLEAN", *("FLOAT" for _ in _NUMBERS))
    RETURN_NAMES = ("report", "flow", "plot", "obeyed", *_NUMBERS)
    OUTPUT_TOOLTIPS = (
        "The findings in words.",
        "The total optical flow. Hue shows its direction.",
        "Asked against measured motion.",
        "True only if the camera clearly followed the path.",
        *(f"{meaning} NaN if not measured." for meaning in _NUMBERS.values()),
    )

    @classmethod
    def INPUT_TYPES(cls) -> Inputs:
        return {
            "required": {"frames": socket("IMAGE", "The video to judge.")},
            "optional": {
                "path": socket(PATH, "What the camera was asked to do."),
                "reference": socket("IMAGE", "A video with the wanted motion."),
                "photo": socket("IMAGE", "The shape that the video was cropped or squashed from."),
            },
        }

    def run(
        self,
        frames: Tensor,
        path: CameraPath | None = None,
        reference: Tensor | None = None,
        photo: Tensor | None = None,
    ) -> dict[str, Any]:
        frames, aspect = as_batch("frames", frames), None
        if photo is not None:
            shape = as_batch("photo", photo).shape
            if frames.shape[1:3] == (SIZE, SIZE):  # a native clip
                aspect = shape[2] / shape[1]
            elif path is not None:
                path = path.cropped(shape[2] / shape[1], frames.shape[2] / frames.shape[1])
        reference = None if reference is None else as_batch("reference", reference)
        found = evaluate(frames, path, reference, host.Progress(), aspect)
        pictures = found.flow_picture[None], found.plot[None]
        numbers = (found.numbers.get(name, float("nan")) for name in _NUMBERS)
        obeyed = found.verdict == "obeyed"
        return {
            "ui": {
                "text": [found.report],
                "camvig_report": [found.report],
                "camvig_obeyed": [obeyed],
            },
            "result": (found.report, *pictures, obeyed, *numbers),
        }
