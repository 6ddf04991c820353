"""The page's routes. Each takes JSON, and answers a request that it refuses with an `error`."""

import json
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from ...camvig_core import CamViGError
from ...camvig_core.camera.keyframes import parse_keys
from ...camvig_core.camera.sketch import sketch
from ...camvig_core.camera.style import loop_time_scale
from ...camvig_core.errors import collecting_warnings
from .. import host
from ..inputs.path import notes_of
from ..inputs.path_node import PathNode
from ..nodes.render_scene import CamViGRenderScene
from ..refusals import reworded
from ..tickets import SCENES
from .gestures import edited, with_first_key
from .meshes import packed
from .playback import Playback
from .resolver import NODES, Resolver

Json = dict[str, Any]


def view(request: Json) -> Json:
    """Return all that the viewport shows of a `node`, which is described as in resolver.py.

    With the ticket of a `scene`, the answer has a `playback` through it. That is cut to the shape
    of a later `framing` node and of the `drawing` widgets. `edit` changes the keyframes first, and
    `aim` asks which point of the photo lies at a frame's x and y.
    """
    described, scene = request["node"], SCENES.get(request.get("scene"))
    resolver = Resolver(scene)
    with collecting_warnings() as warnings:
        is_keyed = "keyframes" in described["inputs"]
        answer = _keys(resolver, described, request.get("edit")) if is_keyed else {}
        own = shown = resolver.resolve(described)
        answer["sketch"] = sketch(own.path, own.aspect, own.pivot).as_json()
        notes = notes_of(own.path)
        answer |= {"frames": len(own.path), "fps": notes.fps, "summary": notes.summary}
        if isinstance(node := NODES[described["type"]], PathNode):
            answer["idle"] = sorted(node.idle_widgets(own.aspect, own.inputs))
        if scene:
            if framing := request.get("framing"):
                # Its timing is left out, so that the timeline keeps this node's frame numbers.
                shown = resolver.resolve(framing, path=own.path, duration=0, loop="off")
            drawing = request.get("drawing", {})
            with reworded(CamViGRenderScene, drawing):
                playback = Playback.of(scene, shown.path, drawing)
            answer["playback"] = playback.as_json(own.pivot)
            answer["warning"] = playback.warning(request.get("rebuilt", False))
            if aim := request.get("aim"):
                answer["aimed"] = playback.aimed(**aim)
    return answer | {"notes": list(dict.fromkeys(resolver.notes + warnings))}


def _keys(resolver: Resolver, described: Json, edit: Json | None) -> Json:
    """List a Keyframes node's keys, and then apply `edit` to the text in its description.

    Each key lands on its own frame number times `time_scale`, since a loop runs the path faster.
    """
    inputs = described["inputs"]
    inputs["keyframes"] = with_first_key(inputs["keyframes"])
    answer: Json = {"keys": sorted(parse_keys(inputs["keyframes"], inputs["fov"]))}
    if edit:
        answer["text"] = inputs["keyframes"] = edited(inputs, edit)
    plain = resolver.resolve(described, loop="off", shake=0).path
    return answer | {"time_scale": loop_time_scale(plain, inputs.get("loop", "off"))}


def meshes(request: Json) -> Json:
    """Return the meshes of one key view of a scene."""
    return _packed(request["scene"], request["home"])


def stamp(request: Json) -> Json:
    """Return a text that changes when the `file` in ComfyUI's folders is replaced."""
    return {"stamp": host.input_stamp(request["file"])}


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


ROUTES = {f"/camvig/{route.__name__}": partial(_answer, route) for route in (view, meshes, stamp)}
