"""What the nodes that make a camera path share: outputs, the preview and common inputs."""

from abc import ABC, abstractmethod
from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath
from ...camvig_core.camera.formats.records import WIDESCREEN
from ...camvig_core.camera.limits import MAX_FOV
from ...camvig_core.camera.moves import AHEAD, Point
from ...camvig_core.camera.path import DEFAULT_FOV
from ...camvig_core.camera.preview import preview
from ...camvig_core.camera.style import LOOPS
from ...camvig_core.io.photo import to_tensor
from ..tickets import given_ui
from .declarations import PATH, POINT, Inputs, choice, integer, number, socket
from .images import as_batch
from .point import PickedPoint

FOV = number(DEFAULT_FOV, 1, MAX_FOV, 1, "The photo's horizontal field of view, in degrees.")
PIVOT = socket(POINT, "What orbits and dolly zooms hold still. Without it, the photo's centre.")
PHOTO = socket("IMAGE", "Gives the previews the photo's shape and picture.")
STYLE = {
    "loop": choice(
        LOOPS,
        "Make the video repeat without a jump, in the same number of frames. ping_pong goes "
        "there and back; circuit curves on home.",
    ),
    "shake": number(0, 0, 10, 0.05, "Handheld sway, in degrees. 0.25 is a steady hand."),
    "shake_seed": integer(0, 0, 2**32 - 1, "Picks another sway.", control_after_generate=False),
}


class PathNode(ABC):
    CATEGORY = "CamViG"
    FUNCTION = "run"
    RETURN_TYPES = (PATH, "IMAGE")
    RETURN_NAMES = ("path", "preview")
    OUTPUT_TOOLTIPS = ("A pose and a lens for every frame.", "A picture of the path.")

    @classmethod
    @abstractmethod
    def INPUT_TYPES(cls) -> Inputs: ...

    @abstractmethod
    def trace(self, *args: Any, **inputs: Any) -> CameraPath:
        """The path for a photo's aspect and the node's other inputs. The viewport calls it too."""

    def idle_widgets(self, aspect: float, inputs: dict[str, Any]) -> set[str]:
        """Those that have no effect for a reason that the browser cannot see in the graph."""
        return set()

    def run(self, photo: Tensor | None = None, **inputs: Any) -> dict[str, Any]:
        picture = None if photo is None else to_tensor(as_batch("photo", photo)[0])
        aspect = None if picture is None else picture.shape[1] / picture.shape[0]
        path, aspect, pivot = self.staged(aspect, inputs)
        return {
            "ui": given_ui(inputs) | {"camvig_aspect": [aspect]},
            "result": (path, preview(path, aspect, pivot, picture)[None]),
        }

    def staged(
        self, aspect: float | None, inputs: dict[str, Any]
    ) -> tuple[CameraPath, float, Point]:
        """The path, with the aspect and the pivot to draw it with."""
        picked = inputs.get("pivot")
        aspect = aspect or (picked.aspect if picked else WIDESCREEN)
        path = self.trace(aspect, **inputs)
        return path, aspect, in_scene(picked, path.photo_fov)


def in_scene(picked: PickedPoint | None, fov: float) -> Point:
    return picked.in_scene(fov) if picked else AHEAD
