"""What the nodes need to know about the graph around them, read from ComfyUI's prompt.

ComfyUI caches a node's results by its inputs alone. A node that looked at its own wires while it
ran would not run again when one was added. So whatever follows from the wiring is written into the
prompt as an input, before the prompt is queued.
"""

from typing import Any

from ..camvig_core import CamViGError
from . import host
from .inputs.drawing import VideoNode
from .nodes.export_scene import CamViGExportScene

Prompt = dict[str, dict[str, Any]]
"""Each node by its id. An input that is a link is a list of the source's id and output slot."""

_FILE_WIDGETS = {
    "LoadImage": "image",
    "LoadImageMask": "image",
    "CamViGLoadDepth": "file",
    "CamViGLoadScene": "file",
    "CamViGImportPath": "file",
}
_DEPTH_FRAMES = VideoNode.RETURN_NAMES.index("depth_frames")
_SPLAT = CamViGExportScene.RETURN_NAMES.index("splat")
_LOADED_MASK = 1
_PASSED_PICTURES = ("image", "images", "input", "on_true", "on_false")
"""The usual names for the picture that a node resizes, adjusts or passes on."""


def completed(request: dict[str, Any]) -> dict[str, Any]:
    """Add to a queued prompt the inputs that its wiring implies, and stamps of the files it loads.

    The page reads both from each node's `_meta`, to tell whether a past run still fits the graph.
    """
    prompt: Prompt = request.get("prompt", {})
    if not any(node.get("class_type", "").startswith("CamViG") for node in prompt.values()):
        return request
    for node_id, node in prompt.items():
        inputs, notes = node.get("inputs", {}), dict[str, Any]()
        if implied := _implied_inputs(prompt, node_id):
            inputs.update(implied)
            notes["camvig_implied"] = list(implied)
        if isinstance(name := inputs.get(_FILE_WIDGETS.get(node.get("class_type", ""))), str):
            notes["camvig_stamp"] = host.input_stamp(name)
        if notes:
            node.setdefault("_meta", {}).update(notes)
    return request


def refuse_linear_depth(prompt: Prompt, node_id: str | None) -> None:
    """Refuse a `depth` input that comes from DA3Render.

    Its picture is 1 minus normalised depth. We would read it as disparity, and bend the scene.
    """
    pending, seen = [_source(prompt, node_id, "depth")], set()
    while pending:
        if (source := pending.pop()) not in prompt or source in seen:
            continue
        if prompt[source]["class_type"] == "DA3Render":
            raise CamViGError(
                "This depth map comes from Render Depth Anything 3, whose picture has lost the "
                "depth's scale. Wire da3_geometry to the geometry input of CamViG Shape instead."
            )
        seen.add(source)
        pending += [_source(prompt, source, name) for name in _PASSED_PICTURES]


def _implied_inputs(prompt: Prompt, node_id: str) -> dict[str, Any]:
    kind = prompt[node_id].get("class_type")
    if kind in ("CamViGGenerate", "CamViGRenderScene"):
        return {"draw_depth": True} if _is_wired(prompt, node_id, _DEPTH_FRAMES) else {}
    if kind == "CamViGExportScene":
        return {"make_splat": _is_wired(prompt, node_id, _SPLAT)}
    if kind == "CamViGOverlay" and _source(prompt, node_id, "transparency") is None:
        # Load Image splits a picture's alpha off into its mask output.
        source = _source(prompt, node_id, "overlay")
        if source in prompt and prompt[source].get("class_type") == "LoadImage":
            return {"transparency": [source, _LOADED_MASK]}
    return {}


def _is_wired(prompt: Prompt, node_id: str, output: int) -> bool:
    return any([node_id, output] in node.get("inputs", {}).values() for node in prompt.values())


def _source(prompt: Prompt, node_id: str | None, name: str) -> str | None:
    """Return the id of the node that is wired to an input, if any is."""
    value = prompt.get(node_id or "", {}).get("inputs", {}).get(name)
    return value[0] if isinstance(value, list) and value else None
