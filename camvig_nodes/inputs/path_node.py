"""The base class of the nodes whose path is the same for any photo, and their common inputs."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from torch import Tensor

from ...camvig_core import CameraPath
from ...camvig_core.camera.formats.records import WIDESCREEN
from ...camvig_core.camera.limits import MAX_FOV, check_range
from ...camvig_core.camera.moves import AHEAD, Point
from ...camvig_core.camera.path import DEFAULT_FOV
from ...camvig_core.camera.preview import preview
from ...camvig_core.camera.style import LOOPS
from ...camvig_core.io.photo import to_tensor
from ..tickets import given_ui
from .declarations import PATH, POINT, Inputs, advanced, choice, integer, number, socket
from .images import as_batch
from .path import DEFAULT_FPS, notes_of, with_notes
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
    "shake": advanced(number(0, 0, 10, 0.05, "Handheld sway, in degrees. 0.25 is a steady hand.")),
    "shake_seed": advanced(
        integer(0, 0, 2**32 - 1, "Picks another sway.", control_after_generate=False)
    ),
}


class PathNode(ABC):
    IMPORTS = False
    """Whether the path comes from outside CamViG."""
    RETURN_TYPES = (PATH, "IMAGE")
    RETURN_NAMES = ("path", "preview")
    OUTPUT_TOOLTIPS = ("A pose and a lens for every frame.", "A picture of the path.")

    @classmethod
    @abstractmethod
    def INPUT_TYPES(cls) -> Inputs: ...

    @abstractmethod
    def trace(self, *args: Any, **inputs: Any) -> CameraPath:
        """Make the path, given the photo's aspect and the node's other inputs."""

    def idle_widgets(self, aspect: float, inputs: dict[str, Any]) -> set[str]:
        """Name the widgets that have no effect, for reasons that the page cannot see itself."""
        return set()

    def run(self, photo: Tensor | None = None, **inputs: Any) -> dict[str, Any]:
        picture = None if photo is None else to_tensor(as_batch("photo", photo)[0])
        aspect = None if picture is None else picture.shape[1] / picture.shape[0]
        path, aspect, pivot = self.resolve(aspect, inputs)
        return {
            "ui": given_ui(inputs) | {"camvig_aspect": [aspect]},
            "result": (path, preview(path, aspect, pivot, picture)[None]),
        }

    def resolve(
        self, aspect: float | None, inputs: dict[str, Any]
    ) -> tuple[CameraPath, float, Point]:
        """Return the path, and the aspect and pivot to show it with. The viewport calls it too."""
        picked, previous = inputs.get("pivot"), inputs.get("previous")
        aspect, notes = aspect or (picked.aspect if picked else WIDESCREEN), notes_of(previous)
        fps = inputs.get("fps", DEFAULT_FPS) if previous is None else notes.fps
        check_range("The frame rate", fps, 1, 240, "fps")
        path = self.trace(aspect, **inputs | {"fps": fps})
        pivot = in_scene(picked, path.photo_fov)
        aim, imported = pivot if picked else notes.aim, notes.imported or self.IMPORTS
        return (
            with_notes(path, replace(notes, fps=fps, aim=aim, summary="", imported=imported)),
            aspect,
            pivot,
        )


def in_scene(picked: PickedPoint | None, fov: float) -> Point:
    return picked.in_scene(fov) if picked else AHEAD
