"""The viewport's two routes. Each takes JSON, and answers `{"error": ...}` to what it refuses."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from ...camvig_core import CamViGError
from ...camvig_core.camera.keyframes import parse_keys
from ...camvig_core.camera.sketch import sketch
from ..inputs.path_node import PathNode
from ..nodes.render_scene import CamViGRenderScene
from ..refusals import reworded
from ..tickets import SCENES
from .gestures import edited
from .meshes import packed
from .playback import Playback
from .staging import NODES, Stage

Json = dict[str, Any]


def view(request: Json) -> Json:
    """All that the viewport shows of a `node`, as staging.py describes one.

    With the ticket of a `scene`, there is a `playback` through it. `edit` changes the keyframes
    first, and `aim` asks which point of the photo lies at a frame's x and y.
    """
    described, scene = request["node"], SCENES.get(request.get("scene"))
    stage = Stage(scene)
    answer: Json = {}
    if edit := request.get("edit"):
        answer["text"] = described["inputs"]["keyframes"] = edited(described["inputs"], edit)
    staged = stage.staged(described)
    answer["sketch"] = sketch(staged.path, staged.aspect, staged.pivot).as_json()
    answer["frames"] = len(staged.path)
    if isinstance(node := NODES[described["type"]], PathNode):
        answer["idle"] = sorted(node.idle_widgets(staged.aspect, staged.inputs))
    if "keyframes" in staged.inputs:
        answer["keys"] = sorted(parse_keys(staged.inputs["keyframes"], staged.inputs["fov"]))
    if scene:
        drawing = request.get("drawing", {})
        with reworded(CamViGRenderScene, drawing):
            playback = Playback.of(scene, staged.path, drawing)
        answer["playback"] = playback.as_json(staged.pivot)
        answer["warning"] = playback.warning(request.get("rebuilt", False))
        if aim := request.get("aim"):
            answer["aimed"] = playback.aimed(**aim)
    return answer | {"notes": list(dict.fromkeys(stage.notes))}


def meshes(request: Json) -> Json:
    """The key view that is the `home` of some frames of a playback."""
    return _packed(request["scene"], request["home"])


@lru_cache(maxsize=16)
def _packed(ticket: str, home: int) -> Json:
    if (scene := SCENES.get(ticket)) is None:
        raise CamViGError("The scene is no longer kept. Run again.")
    return packed(scene, range(len(scene.key_views))[home])


def _answer(route: Callable[[Json], Json], body: bytes) -> Json:
    try:
        return route(json.loads(body))
    except CamViGError as error:
        return {"error": str(error)}
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return {"error": "These values do not describe a camera path."}


ROUTES = {f"/camvig/{route.__name__}": partial(_answer, route) for route in (view, meshes)}
