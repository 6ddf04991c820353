// Shows the text and warnings that a node returns, which ComfyUI itself would drop.
import { hasWarned, recall } from "./graph/runs.js";
import { watch } from "./graph/watch.js";
import { addPanel, element, isOnScreen, setText } from "./panel.js";

const STALE = "Stale: the inputs have changed since this run.";
const WARNINGS = "camvig_warnings";
const reporting = new WeakSet();

/** FlowEval's verdict on each clip, under a count of those that obeyed. */
export const addVerdicts = (node) =>
  addReport(node, 150, ({ camvig_report: texts = [], camvig_obeyed: obeyed = [] }) => {
    if (texts.length < 2) return texts.join();
    const count = `${obeyed.filter(Boolean).length} of ${texts.length} clips obeyed.`;
    return [count, ...texts.map((text, at) => `Clip ${at + 1}: ${text}`)].join("\n\n");
  });

/** How many clips a node drew, and their length, size and frame rate. */
export const addClipReport = (node) =>
  addReport(node, 70, ({ camvig_report: texts = [] }) => {
    const kinds = [...new Set(texts)].join("\n");
    return texts.length > 1 ? `${texts.length} clips.\n${kinds}` : kinds;
  });

export const addSavedNames = (node) =>
  addReport(node, 50, ({ camvig_saved: names = [] }) => names.join("\n"));

/** Give a node that has no report one, as soon as a run leaves it a warning to show. */
export function addWarnings(node) {
  watch(node, (place) => {
    if (reporting.has(node)) return;
    const ran = hasWarned(node.comfyClass) && recall(place, WARNINGS);
    if (ran?.values?.length && !ran.stale) addReport(node, 70, () => "");
  });
}

function addReport(node, height, worded) {
  const [warning, body] = [element("div", "warning"), element("div", "body")];
  const panel = addPanel(node, "report", height, element("div", "text", warning, body));
  reporting.add(node);
  watch(node, (place) => {
    if (!isOnScreen(panel)) return;
    const ran = recall(place, WARNINGS);
    setText(warning, ran?.stale ? STALE : [...new Set(ran?.values)].join("\n"));
    setText(body, ran ? worded(ran.output) : "Not run yet.");
    body.classList.toggle("camvig-stale", Boolean(ran?.stale));
  });
}
