// Widget values that ComfyUI's own defaults would get wrong for our nodes.
import { app } from "../../scripts/app.js";
import { applyTextReplacements } from "../../scripts/utils.js";
import { widgetNamed } from "./graph/places.js";
import { after } from "./panel.js";

/** Start a new node's seed on "fixed". On "randomize", every run would build the scene again. */
export function fixSeed(node) {
  for (const control of widgetNamed(node, "seed").linkedWidgets ?? []) control.value = "fixed";
}

/** Let the arrows of `fps` step by 1. Its declared step is fine so that 29.97 can be typed. */
export function stepWholeFrames(node) {
  const fps = widgetNamed(node, "fps");
  if (fps) fps.options.step2 = 1;
}

/** Expand %date:...% and %Node.widget% in the prefix. ComfyUI does it only for its own nodes. */
export function expandPrefix(node) {
  const prefix = widgetNamed(node, "filename_prefix");
  prefix.serializeValue = () => applyTextReplacements(app, prefix.value);
}

/** A workflow that was saved before `near` existed took bright for near, and still does. */
export function keepSavedNearEnd(node) {
  const near = widgetNamed(node, "near");
  after(node, "onConfigure", (saved) => {
    const values = Object.values(saved.widgets_values ?? []);
    if (!values.some((value) => near.options.values.includes(value))) near.value = "bright";
  });
}
