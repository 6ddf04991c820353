// Adds the viewport, the point picker, reports and other widgets to CamViG's nodes.
import { app } from "../../scripts/app.js";
import { addAmountHints } from "./amount_hints.js";
import { addFileList } from "./file_lists.js";
import { startWatching } from "./graph/watch.js";
import { disableIdleWidgets } from "./idle_widgets.js";
import { addPointPicker } from "./point_picker.js";
import { addClipReport, addSavedNames, addVerdicts, addWarnings } from "./report.js";
import { orderTemplates } from "./template_order.js";
import { addViewport } from "./viewport/viewport.js";
import { expandPrefix, fixSeed, keepSavedNearEnd, stepWholeFrames } from "./widget_values.js";

const SAVING = [addSavedNames, expandPrefix];

// These widgets come after the node's own, so they never shift a saved value.
const EXTRAS = {
  CamViGPhotoToVideo: [addAmountHints, addViewport, addClipReport],
  CamViGCameraPath: [addAmountHints, addViewport],
  CamViGKeyframes: [addViewport],
  CamViGImportPath: [addFileList, addViewport],
  CamViGFraming: [addAmountHints, addViewport],
  CamViGKenBurns: [addViewport],
  CamViGPickPoint: [addPointPicker, keepSavedNearEnd],
  CamViGLoadDepth: [addFileList],
  CamViGGenerate: [fixSeed, keepSavedNearEnd, addClipReport],
  CamViGBuildScene: [fixSeed],
  CamViGRenderScene: [addClipReport],
  CamViGSaveScene: SAVING,
  CamViGLoadScene: [addFileList],
  CamViGExportScene: SAVING,
  CamViGNativeClip: [fixSeed],
  CamViGFlowEval: [addVerdicts],
  CamViGSavePath: SAVING,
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
    if (!node.comfyClass?.startsWith("CamViG")) return;
    for (const add of EXTRAS[node.comfyClass] ?? []) add(node);
    stepWholeFrames(node);
    disableIdleWidgets(node);
    addWarnings(node);
  },
});
