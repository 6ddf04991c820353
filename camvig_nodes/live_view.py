"""The route behind the 3D view: it runs the path nodes' own code on their widgets' values.

A request is `{"type": node id, "aspect": number or null, "inputs": {...}}`. Among the inputs,
`previous` is another such request and `pivot` holds the fields of a `PickedPoint`.
"""

import json
from typing import Any

from ..camvig_core import CameraPath, CamViGError
from ..camvig_core.camera.moves import Point
from ..camvig_core.camera.sketch import sketch
from .camera_path import CamViGCameraPath
from .import_path import CamViGImportPath
from .keyframes import CamViGKeyframes
from .pick_point import PickedPoint

ROUTE = "/camvig/sketch"
MAX_CHAIN = 64
_NODES = {
    type(node).__name__: node
    for node in (CamViGCameraPath(), CamViGKeyframes(), CamViGImportPath())
}


def answer(body: bytes) -> dict[str, Any]:
    """`{"sketch": ...}`, or `{"error": ...}` with the refusal that running the node would give.

    Beside the sketch, `idle` names any widgets that the node's file has no use for.
    """
    try:
        request = json.loads(body)
        path, aspect, pivot = _staged(request)
        drawn = {"sketch": sketch(path, aspect, pivot).as_json()}
        idle = _NODES[request["type"]].idle_widgets(aspect, request["inputs"])
        return drawn | {"idle": sorted(idle)} if idle else drawn
    except CamViGError as error:
        return {"error": str(error)}
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return {"error": "These values do not describe a camera path."}


def _staged(request: dict[str, Any], links: int = 1) -> tuple[CameraPath, float, Point]:
    if links > MAX_CHAIN:
        raise CamViGError(f"The live view follows at most {MAX_CHAIN} nodes in a row.")
    inputs = request["inputs"]
    if "previous" in inputs:
        inputs["previous"] = _staged(inputs["previous"], links + 1)[0]
    if "pivot" in inputs:
        inputs["pivot"] = PickedPoint(**inputs["pivot"])
    return _NODES[request["type"]].staged(request.get("aspect"), inputs)
