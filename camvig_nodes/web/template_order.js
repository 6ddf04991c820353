// Puts the simplest templates first. ComfyUI lists them in whatever order the disk gives them.
import { api } from "../../scripts/api.js";

const SIMPLEST = [
  "first_video",
  "main_graph",
  "living_photo",
  "directed_motion",
  "orbit_loop",
  "one_scene",
  "own_depth",
  "imported_path",
];

export function orderTemplates() {
  const pack = decodeURIComponent(new URL(import.meta.url).pathname.split("/").at(-2));
  const rank = (name) => [...SIMPLEST, name].indexOf(name);
  const list = api.getWorkflowTemplates;
  api.getWorkflowTemplates = async () => {
    const templates = await list.call(api);
    templates[pack]?.sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
    return templates;
  };
}
