// A workflow saved before `near` existed took bright for near, and still does.
import { widgetNamed } from "./graph/places.js";
import { after } from "./panel.js";

export function keepSavedNearEnd(node) {
  const near = widgetNamed(node, "near");
  after(node, "onConfigure", (saved) => {
    const values = Object.values(saved.widgets_values ?? []);
    if (!values.some((value) => near.options.values.includes(value))) near.value = "bright";
  });
}
