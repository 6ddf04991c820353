"""Works out a path node's path from the page's description of it, using the node's own code.

A description is `{"type": node id, "inputs": {...}, "aspect": ..., "survey": ticket}`. An input is
a widget's value, another description, or `{"ticket": ...}` for a value from an earlier run.
"""

from dataclasses import dataclass, field
from typing import Any

from ...camvig_core import CameraPath, CamViGError, Scene
from ...camvig_core.camera.formats.records import WIDESCREEN
from ...camvig_core.camera.moves import Point
from ...camvig_core.scene.survey import Survey
from ..inputs.path_node import PathNode
from ..inputs.plan_node import PlanNode, planned
from ..inputs.point import PickedPoint
from ..nodes.camera_path import CamViGCameraPath
from ..nodes.framing import CamViGFraming
from ..nodes.import_path import CamViGImportPath
from ..nodes.ken_burns import CamViGKenBurns
from ..nodes.keyframes import CamViGKeyframes
from ..nodes.photo_to_video import CamViGPhotoToVideo
from ..refusals import reworded
from ..tickets import VALUES

MOST_NODES = 64
MOST_TRACED = 500_000
"""The most frames that a chain's nodes may make between them. That is a few seconds' work."""
NEEDS_RUN = "An input comes from another node. Run to update."
_KINDS = (
    CamViGCameraPath,
    CamViGKeyframes,
    CamViGImportPath,
    CamViGFraming,
    CamViGKenBurns,
    CamViGPhotoToVideo,
)
NODES: dict[str, PathNode | PlanNode] = {kind.__name__: kind() for kind in _KINDS}


@dataclass(frozen=True)
class Resolved:
    path: CameraPath
    aspect: float
    """The photo's width over its height."""
    pivot: Point
    inputs: dict[str, Any]


@dataclass
class Resolver:
    """Serves one request. Where no run has surveyed a node's photo, `scene` stands in for it."""

    scene: Scene | None
    notes: list[str] = field(default_factory=list)
    """What had to be guessed, as messages for the user."""
    _nodes: int = 0
    _traced: int = 0

    def resolve(self, described: dict[str, Any], **overrides: Any) -> Resolved:
        node, inputs = NODES[described["type"]], self._inputs(described) | overrides
        with reworded(node, inputs):
            if isinstance(node, PlanNode):
                survey, lens = self._survey(described, "Run to fit the shot to the photo.")
                plan = node.plan_for(lens, **inputs)
                return Resolved(planned(plan, survey), survey.aspect, plan.pivot_in(survey), inputs)
            return Resolved(*node.resolve(self._aspect(described), inputs), inputs)

    def _inputs(self, described: dict[str, Any]) -> dict[str, Any]:
        self._nodes += 1
        if self._nodes > MOST_NODES:
            raise CamViGError(f"The viewport follows at most {MOST_NODES} nodes.")
        return {name: self._value(each) for name, each in described["inputs"].items()}

    def _value(self, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if "ticket" in given:
            if (kept := VALUES.get(given["ticket"])) is None:
                raise CamViGError(NEEDS_RUN)
            return kept
        if given["type"] != "CamViGPickPoint":
            path = self.resolve(given).path
            self._traced += len(path)
            if self._traced > MOST_TRACED:
                raise CamViGError("This chain has too many frames for the viewport.")
            return path
        if given["shaped"]:
            survey, _ = self._survey(given, "Run to find the pivot's depth.")
        else:
            survey = Survey.flat(self._aspect(given) or WIDESCREEN)
        inputs = self._inputs(given)
        return PickedPoint.on(survey, inputs["x"], inputs["y"])

    def _survey(self, described: dict[str, Any], note: str) -> tuple[Survey, float | None]:
        """Return the photo's survey, and its lens if that is known."""
        if kept := VALUES.get(described.get("survey")):
            return kept
        if self.scene:
            return self.scene.survey, None
        self.notes.append(note)
        return Survey.flat(self._aspect(described) or WIDESCREEN), None

    def _aspect(self, described: dict[str, Any]) -> float | None:
        """Return the aspect of the node's photo. As in a run, it is None if no photo is wired."""
        if "aspect" in described and not described["aspect"] and self.scene:
            return self.scene.survey.aspect
        return described.get("aspect")
