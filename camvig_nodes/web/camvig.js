// Adds the live 3D view, the point picker and the reports to CamViG's nodes.
import { app } from "../../scripts/app.js";
import { addAmountHints } from "./amount_hints.js";
import { disableIdleWidgets } from "./idle_widgets.js";
import { addLiveView } from "./live_view.js";
import { keepSavedNearEnd } from "./near_end.js";
import { addPointPicker } from "./point_picker.js";
import { addReport } from "./report.js";
import { addUploadButton } from "./upload_button.js";

// These widgets come after the node's own, so they never shift a saved value.
const EXTRAS = {
  CamViGCameraPath: [addAmountHints, addLiveView, disableIdleWidgets],
  CamViGKeyframes: [addLiveView, disableIdleWidgets],
  CamViGImportPath: [addUploadButton, addLiveView, disableIdleWidgets],
  CamViGPickPoint: [addPointPicker, keepSavedNearEnd, disableIdleWidgets],
  CamViGLoadDepth: [addUploadButton],
  CamViGGenerate: [keepSavedNearEnd, disableIdleWidgets],
  CamViGBuildScene: [disableIdleWidgets],
  CamViGRenderScene: [disableIdleWidgets],
  CamViGSaveScene: [addReport],
  CamViGLoadScene: [addUploadButton],
  CamViGExportScene: [addReport],
  CamViGNativeClip: [disableIdleWidgets],
  CamViGFlowEval: [addReport],
  CamViGSavePath: [addReport, disableIdleWidgets],
};

app.registerExtension({
  name: "CamViG",
  nodeCreated(node) {
    for (const add of EXTRAS[node.comfyClass] ?? []) add(node);
  },
});
