"""Adds to every node what they all do alike: report refusals and warnings, and check the graph."""

import logging
from typing import Any

from ..camvig_core.errors import collecting_warnings
from .prompts import refuse_linear_depth
from .refusals import reworded


def registered(node: Any, category: str) -> type:
    """Return the subclass of `node` that ComfyUI is given. It calls the node's `run` method."""

    def input_types(cls: type) -> dict[str, Any]:
        declared = node.INPUT_TYPES()
        if "depth" in declared.get("optional", {}):
            return {**declared, "hidden": {"prompt": "PROMPT", "node_id": "UNIQUE_ID"}}
        return declared

    def run(self: Any, prompt: Any = None, node_id: Any = None, **inputs: Any) -> dict[str, Any]:
        with reworded(node, inputs), collecting_warnings() as warnings:
            refuse_linear_depth(prompt or {}, node_id)
            returned = node.run(self, **inputs)
        for warning in warnings:
            logging.getLogger(__name__).warning("CamViG: %s", warning)
        returned = returned if isinstance(returned, dict) else {"result": returned}
        # ComfyUI joins the `ui` of a list's runs by the first one's keys, so this is always there.
        return returned | {"ui": returned.get("ui", {}) | {"camvig_warnings": warnings}}

    members = {"INPUT_TYPES": classmethod(input_types), "run": run}
    return type(node.__name__, (node,), {"CATEGORY": category, "FUNCTION": "run", **members})
