// Adds the viewport, the point picker and the reports to CamViG's nodes.
import { app } from "../../scripts/app.js";
import { addAmountHints } from "./amount_hints.js";
import { addFileList } from "./file_lists.js";
import { startWatching } from "./graph/watch.js";
import { disableIdleWidgets } from "./idle_widgets.js";
import { keepSavedNearEnd } from "./near_end.js";
import { addPointPicker } from "./point_picker.js";
import { addSavedNames, addVerdicts } from "./report.js";
import { orderTemplates } from "./template_order.js";
import { addViewport } from "./viewport/viewport.js";

// These widgets come after the node's own, so they never shift a saved value.
const EXTRAS = {
  CamViGCameraPath: [addAmountHints, addViewport, disableIdleWidgets],
  CamViGKeyframes: [addViewport, disableIdleWidgets],
  CamViGImportPath: [addFileList, addViewport, disableIdleWidgets],
  CamViGFraming: [addViewport, disableIdleWidgets],
  CamViGKenBurns: [addViewport, disableIdleWidgets],
  CamViGPickPoint: [addPointPicker, keepSavedNearEnd, disableIdleWidgets],
  CamViGLoadDepth: [addFileList],
  CamViGGenerate: [keepSavedNearEnd, disableIdleWidgets],
  CamViGBuildScene: [disableIdleWidgets],
  CamViGSaveScene: [addSavedNames],
  CamViGLoadScene: [addFileList],
  CamViGExportScene: [addSavedNames],
  CamViGNativeClip: [disableIdleWidgets],
  CamViGFlowEval: [addVerdicts],
  CamViGSavePath: [addSavedNames, disableIdleWidgets],
};

app.registerExtension({
  name: "CamViG",
  init() {
    const href = new URL("camvig.css", import.meta.url);
    document.head.append(
      Object.assign(document.createElement("link"), { rel: "stylesheet", href }),
    );
    orderTemplates();
  },
  setup: startWatching,
  nodeCreated(node) {
    for (const add of EXTRAS[node.comfyClass] ?? []) add(node);
  },
});
