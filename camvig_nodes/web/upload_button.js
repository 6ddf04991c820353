// Puts a file into ComfyUI's input folder, and selects it.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { declared, widgetNamed } from "./panel.js";

export function addUploadButton(node) {
  const chooser = Object.assign(document.createElement("input"), {
    type: "file",
    accept: declared(node, "file").camvig_suffixes.join(),
    async onchange() {
      const body = new FormData();
      body.append("image", chooser.files[0]); // ComfyUI's one upload route takes any file
      chooser.value = "";
      const response = await api.fetchApi("/upload/image", { method: "POST", body });
      if (!response.ok) {
        const summary = `The upload failed: ${response.statusText}.`;
        return app.extensionManager.toast.add({ severity: "error", summary });
      }
      const { name } = await response.json();
      const file = widgetNamed(node, "file");
      if (!file.options.values.includes(name)) file.options.values.push(name);
      file.value = name;
      node.setDirtyCanvas(true);
    },
  });
  const options = { serialize: false };
  node.addWidget("button", "upload a file", null, () => chooser.click(), options).serialize = false;
}
