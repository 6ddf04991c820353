// A workflow saved before `near` existed took bright for near, and still does.
import { after, widgetNamed } from "./panel.js";

export function keepSavedNearEnd(node) {
  const near = widgetNamed(node, "near");
  after(node, "onConfigure", (saved) => {
    const values = Object.values(saved.widgets_values ?? []);
    if (!values.some((value) => near.options.values.includes(value))) near.value = "bright";
  });
}
