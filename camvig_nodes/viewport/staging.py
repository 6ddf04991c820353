"""From the page's description of a path node to its path, by the node's own code.

A description is `{"type": node id, "inputs": {...}, "aspect": ..., "survey": ticket}`. An input is
a widget's value, another description, or `{"ticket": ...}` for what a run gave it.
"""

from dataclasses import dataclass, field
from typing import Any

from ...camvig_core import CameraPath, CamViGError, Scene
from ...camvig_core.camera.formats.records import WIDESCREEN
from ...camvig_core.camera.moves import Point
from ...camvig_core.scene.survey import Survey
from ..inputs.path_node import PathNode
from ..inputs.plan_node import PlanNode
from ..inputs.point import PickedPoint
from ..nodes.camera_path import CamViGCameraPath
from ..nodes.framing import CamViGFraming
from ..nodes.import_path import CamViGImportPath
from ..nodes.ken_burns import CamViGKenBurns
from ..nodes.keyframes import CamViGKeyframes
from ..refusals import reworded
from ..tickets import VALUES

MOST_NODES = 64
MOST_TRACED = 500_000
"""Frames, summed over a chain's nodes: a few seconds' work, where the page waits for thirty."""
NEEDS_RUN = "An input comes from another node. Run to update."
_KINDS = CamViGCameraPath, CamViGKeyframes, CamViGImportPath, CamViGFraming, CamViGKenBurns
NODES: dict[str, PathNode | PlanNode] = {kind.__name__: kind() for kind in _KINDS}


@dataclass(frozen=True)
class Staged:
    path: CameraPath
    aspect: float
    """The photo's."""
    pivot: Point
    inputs: dict[str, Any]


@dataclass
class Stage:
    """Serves one request. The scene stands in for what no run has told of the photo."""

    scene: Scene | None
    notes: list[str] = field(default_factory=list)
    _nodes: int = 0
    _traced: int = 0

    def staged(self, described: dict[str, Any]) -> Staged:
        node, inputs = NODES[described["type"]], self._inputs(described)
        with reworded(node, inputs):
            if isinstance(node, PlanNode):
                plan = node.plan_for(**inputs)
                survey = self._survey(described, "Run to fit the shot to the photo.")
                return Staged(plan.path_for(survey), survey.aspect, plan.pivot_in(survey), inputs)
            return Staged(*node.staged(self._aspect(described), inputs), inputs)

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
            path = self.staged(given).path
            self._traced += len(path)
            if self._traced > MOST_TRACED:
                raise CamViGError("This chain has too many frames for the viewport.")
            return path
        if given["shaped"]:
            survey = self._survey(given, "Run to find the pivot's depth.")
        else:
            survey = Survey.flat(self._aspect(given) or WIDESCREEN)
        inputs = self._inputs(given)
        return PickedPoint.on(survey, inputs["x"], inputs["y"])

    def _survey(self, described: dict[str, Any], note: str) -> Survey:
        if isinstance(own := VALUES.get(described.get("survey")), Survey):
            return own
        if self.scene:
            return self.scene.survey
        self.notes.append(note)
        return Survey.flat(self._aspect(described) or WIDESCREEN)

    def _aspect(self, described: dict[str, Any]) -> float | None:
        """None, as in a run, for a node that is given no photo."""
        if "aspect" in described and not described["aspect"] and self.scene:
            return self.scene.survey.aspect
        return described.get("aspect")
