// Finds the picture and shape of the photo that is wired to a node.
import { api } from "../../../scripts/api.js";
import { stampOf } from "./files.js";
import { sourceOf, typedValue } from "./links.js";
import { kindOf } from "./places.js";
import { recall } from "./runs.js";

const MOST_NODES = 16;
const pictures = new WeakMap();

/** The inputs that decide a photo's shape in depth, on whichever node has them. */
export const SHAPING = ["photo", "depth", "metric_depth", "near", "shape", "scene"];

/**
 * Return `{ url, aspect, guessed }`, as far as they are known. They are a guess if other nodes
 * lie between the loaded picture and this one, and no run has shown what they make of it.
 */
export function photoOf(place) {
  let source = sourceOf(place, "photo");
  if (!source) return undefined;
  if (kindOf(source) === "LoadImage") return loadedBy(source);
  const [aspect, url] = ["camvig_aspect", "camvig_thumbnail"].map((key) =>
    recall(place, key, ["photo"]),
  );
  for (let hops = 0; source && kindOf(source) !== "LoadImage" && hops < MOST_NODES; hops++) {
    source = sourceOf(source, source.node.inputs.find(({ type }) => type === "IMAGE")?.name);
  }
  const loaded = kindOf(source) === "LoadImage" ? loadedBy(source) : {};
  const best = (ran, guess) =>
    ran?.stale === false ? ran.values.at(-1) : (guess ?? ran?.values.at(-1));
  const guessed = aspect?.stale !== false;
  return { aspect: best(aspect, loaded.aspect), url: best(url, loaded.url), guessed };
}

function loadedBy(place) {
  const name = (typedValue(place, "image") ?? "").match(/^(?:(.*)\/)?(.*?)(?: \[(\w+)\])?$/s);
  const [, subfolder = "", filename, type = "input"] = name;
  const stamp = stampOf(place) ?? ""; // so that the browser's cache cannot serve a replaced file
  const url = api.apiURL(`/view?${new URLSearchParams({ filename, subfolder, type, stamp })}`);
  if (pictures.get(place.node)?.getAttribute("src") !== url) {
    pictures.set(place.node, Object.assign(new Image(), { src: url }));
  }
  const { naturalWidth, naturalHeight } = pictures.get(place.node);
  return naturalWidth ? { url, aspect: naturalWidth / naturalHeight } : {};
}
