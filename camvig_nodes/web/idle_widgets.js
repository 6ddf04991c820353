// Shows a widget as disabled while it has no effect. Its value is kept, and still sent.
import { sourceOf, typedValue } from "./graph/links.js";
import { widgetNamed } from "./graph/places.js";
import { watch } from "./graph/watch.js";

const wired = (place, name) => Boolean(sourceOf(place, name));

const unshaken = (place) => ({ shake_seed: typedValue(place, "shake") === 0 });

const building = (place) => ({ guidance: !wired(place, "path"), ...ownDepth(place) });

function ownDepth(place) {
  const none = !wired(place, "depth");
  return { metric_depth: none, near: none || typedValue(place, "metric_depth") === true };
}

// For each kind of node, a function that says which of its widgets have no effect at present.
const RULES = {
  CamViGCameraPath(place) {
    const [chained, still] = [wired(place, "previous"), typedValue(place, "move") === "still"];
    return {
      fov: chained,
      fps: chained,
      join: !chained,
      amount: still,
      easing: still,
      ...unshaken(place),
    };
  },
  CamViGKeyframes: unshaken,
  CamViGImportPath(place) {
    // Only Python can read the file; the viewport keeps what it said.
    const unused = wired(place, "poses")
      ? ["file", "fov", "rotation_order", "camera"]
      : (place.node.camvigIdle ?? []);
    const names = ["file", "strength", "fit", "fov", "rotation_order", "camera"];
    const idle = names.map((name) => [name, unused.includes(name)]);
    return { ...Object.fromEntries(idle), ...unshaken(place) };
  },
  CamViGFraming(place) {
    const framed = wired(place, "path");
    return { preset: framed, fov: framed, ...ownDepth(place) };
  },
  CamViGKenBurns: ownDepth,
  CamViGPickPoint: ownDepth,
  CamViGShape: ownDepth,
  CamViGMaskedFrames: (place) => ({ hole_colour: wired(place, "depth_frames") }),
  CamViGGenerate: building,
  CamViGBuildScene: building,
  CamViGNativeClip: (place) => ({ guidance: !wired(place, "path") }),
  CamViGSavePath(place) {
    const format = typedValue(place, "format");
    const unless = (wanted) => format !== undefined && format !== wanted;
    const [width, height] = [format === "camvig", format === "camvig"];
    return { width, height, fps: unless("nerfstudio"), rotation_order: unless("chan") };
  },
};

export function disableIdleWidgets(node) {
  if (!RULES[node.comfyClass]) return;
  watch(node, (place) => {
    for (const [name, idle] of Object.entries(RULES[node.comfyClass](place))) {
      const widget = widgetNamed(node, name);
      if (Boolean(widget.disabled) === idle) continue;
      widget.disabled = idle;
      node.setDirtyCanvas(true);
    }
  });
}
