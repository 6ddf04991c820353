// Notices when the file that a node loads is replaced by another of the same name.
import { Backoff } from "../server.js";
import { typedValue } from "./links.js";
import { kindOf } from "./places.js";

const LOADERS = /^(LoadImage(Mask)?|CamViG(LoadDepth|LoadScene|ImportPath))$/;
const REFRESH_MILLISECONDS = 2000;
const backoff = new Backoff();
const files = new Map();

/** Return a text that changes with the node's file. It is undefined until the server has said. */
export function stampOf(place) {
  if (!LOADERS.test(kindOf(place))) return undefined;
  const file = typedValue(place, "image") ?? typedValue(place, "file");
  if (typeof file !== "string") return undefined;
  if (!files.has(file)) files.set(file, { due: 0 });
  const known = files.get(file);
  if (performance.now() >= known.due && backoff.isOver()) {
    known.due = Infinity;
    backoff.ask("/camvig/stamp", { file }).then((answer) => {
      known.stamp = answer?.stamp ?? known.stamp;
      known.due = performance.now() + REFRESH_MILLISECONDS;
    });
  }
  return known.stamp;
}
