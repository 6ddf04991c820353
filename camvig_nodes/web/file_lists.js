// Adds files to the menus of the nodes that load them: uploads, and what a run has just saved.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { holderOf } from "./graph/links.js";
import { declared, widgetNamed } from "./graph/places.js";
import { watch } from "./graph/watch.js";

const added = new Set();

api.addEventListener("executed", ({ detail }) => {
  for (const name of detail.output?.camvig_saved ?? []) added.add(name);
});

export function addFileList(node) {
  const suffixes = declared(node).file[1].camvig_suffixes;
  const fits = (name) =>
    suffixes.some((suffix) => name.replace(" [output]", "").toLowerCase().endsWith(suffix));
  let place;
  const extend = () => {
    for (const { options } of [widgetNamed(node, "file"), holderOf(place, "file")?.widget ?? {}]) {
      if (!Array.isArray(options?.values)) continue;
      const missing = [...added].filter((name) => fits(name) && !options.values.includes(name));
      if (missing.length) options.values = [...options.values, ...missing];
    }
  };
  watch(node, (at) => {
    place = at;
    extend();
  });

  const chooser = Object.assign(document.createElement("input"), {
    type: "file",
    accept: suffixes.join(),
    async onchange() {
      const name = await upload(chooser.files[0]);
      chooser.value = "";
      if (!name) return;
      added.add(name);
      extend();
      (holderOf(place, "file")?.widget ?? widgetNamed(node, "file")).value = name;
      node.setDirtyCanvas(true);
    },
  });
  const options = { serialize: false };
  node.addWidget("button", "upload a file", null, () => chooser.click(), options).serialize = false;
}

/** Upload a file, and return its name in ComfyUI's input folder. */
async function upload(file) {
  const body = new FormData();
  body.append("image", file); // ComfyUI's one upload route takes any file
  const response = await api.fetchApi("/upload/image", { method: "POST", body });
  if (response.ok) return (await response.json()).name;
  const summary = `The upload failed: ${response.statusText}.`;
  app.extensionManager.toast.add({ severity: "error", summary });
  return undefined;
}
