// Shows the text that a node returns, which ComfyUI itself would drop.
import { addPanel, after, element } from "./panel.js";

export function addReport(node) {
  const text = element(
    "div",
    "position: absolute; inset: 0; padding: 6px 8px; overflow: auto; white-space: pre-wrap; user-select: text",
    "Not run yet.",
  );
  addPanel(node, "report", node.comfyClass === "CamViGFlowEval" ? 150 : 50, text);
  after(node, "onExecuted", (output) => (text.textContent = output.text?.join("\n\n") ?? ""));
}
