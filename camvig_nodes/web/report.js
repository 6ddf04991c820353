// Shows the text that a node returns, which ComfyUI itself would drop.
import { recall } from "./graph/runs.js";
import { watch } from "./graph/watch.js";
import { addPanel, element, isOnScreen, setText } from "./panel.js";

/** Of each clip that FlowEval judged. */
export const addVerdicts = (node) =>
  addReport(node, "camvig_report", 150, (texts) =>
    texts.map((text, at) => (texts.length > 1 ? `Clip ${at + 1}: ${text}` : text)).join("\n\n"),
  );

export const addSavedNames = (node) =>
  addReport(node, "camvig_saved", 50, (names) => names.join("\n"));

function addReport(node, key, height, worded) {
  const [warning, body] = [element("div", "warning"), element("div", "body")];
  const panel = addPanel(node, "report", height, element("div", "text", warning, body));
  watch(node, (place) => {
    if (!isOnScreen(panel)) return;
    const ran = recall(place, key);
    setText(warning, ran?.stale ? "Stale: the inputs have changed since this run." : "");
    setText(body, ran ? worded(ran.values) : "Not run yet.");
    body.classList.toggle("camvig-stale", Boolean(ran?.stale));
  });
}
