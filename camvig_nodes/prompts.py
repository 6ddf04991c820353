"""Wiring the depth_frames output turns draw_depth on.

ComfyUI remembers a node's results by its inputs alone. A node that looked at its own wires as it
ran would not run again when one was added, so the input is set in the prompt, before any of that.
"""

from typing import Any

from .inputs.drawing import VideoNode

_OUTPUT = VideoNode.RETURN_NAMES.index("depth_frames")
_NODES = ("CamViGGenerate", "CamViGRenderScene")


def with_wired_depth(request: dict[str, Any]) -> dict[str, Any]:
    nodes = request.get("prompt", {})
    values = [value for node in nodes.values() for value in node.get("inputs", {}).values()]
    for key, node in nodes.items():
        if node.get("class_type") in _NODES and [key, _OUTPUT] in values:
            node["inputs"]["draw_depth"] = True
    return request
