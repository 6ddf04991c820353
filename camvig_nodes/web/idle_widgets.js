// Shows a widget as disabled while it has no effect. Its value is kept, and still sent.
import { poll, widgetNamed } from "./panel.js";
import { NeedsRun, source } from "./upstream.js";

function wired(node, name) {
  try {
    return source(node, name) !== null;
  } catch (error) {
    if (error instanceof NeedsRun) return true;
    throw error;
  }
}

/** A widget's value, or undefined if it comes by a link and so could be anything. */
const valueOf = (node, name) => (wired(node, name) ? undefined : widgetNamed(node, name).value);

const unshaken = (node) => ({ shake_seed: valueOf(node, "shake") === 0 });

const building = (node) => ({ guidance: !wired(node, "path"), ...ownDepth(node) });

const drawing = (node) => ({ scene_motion: !wired(node, "path") });

function ownDepth(node) {
  const none = !wired(node, "depth");
  return { metric_depth: none, near: none || valueOf(node, "metric_depth") === true };
}

// For each node, whether each widget that can be idle is so now.
const RULES = {
  CamViGCameraPath(node) {
    const [chained, still] = [wired(node, "previous"), valueOf(node, "move") === "still"];
    return { fov: chained, join: !chained, amount: still, easing: still, ...unshaken(node) };
  },
  CamViGKeyframes: unshaken,
  CamViGImportPath(node) {
    // Only Python can read the file; the live view keeps what it said.
    const unused = wired(node, "poses")
      ? ["file", "fov", "rotation_order", "camera"]
      : (node.camvigIdle ?? []);
    const names = ["file", "strength", "fit", "fov", "rotation_order", "camera"];
    const idle = names.map((name) => [name, unused.includes(name)]);
    return { ...Object.fromEntries(idle), ...unshaken(node) };
  },
  CamViGPickPoint: ownDepth,
  CamViGGenerate: (node) => ({ ...building(node), ...drawing(node) }),
  CamViGBuildScene: building,
  CamViGRenderScene: drawing,
  CamViGNativeClip: (node) => ({ guidance: !wired(node, "path") }),
  CamViGSavePath(node) {
    const format = valueOf(node, "format");
    const unless = (wanted) => format !== undefined && format !== wanted;
    const [width, height] = [format === "camvig", format === "camvig"];
    return { width, height, fps: unless("nerfstudio"), rotation_order: unless("chan") };
  },
};

export function disableIdleWidgets(node) {
  poll(node, () => {
    for (const [name, idle] of Object.entries(RULES[node.comfyClass](node))) {
      const widget = widgetNamed(node, name);
      if (Boolean(widget.disabled) === idle) continue;
      widget.disabled = idle;
      node.setDirtyCanvas(true);
    }
  });
}
