// Chooses the scene that a path node's viewport shows. Most are made downstream of the node.
import { sourceOf } from "../graph/links.js";
import { SHAPING } from "../graph/photos.js";
import { isAt, kindOf } from "../graph/places.js";
import { recall } from "../graph/runs.js";

const MAKERS = /^CamViG(PhotoToVideo|Generate|BuildScene|LoadScene|Repaint)$/;
const CONSUMERS = /^CamViG(Generate|RenderScene)$/;
// A scene that was built along another path, or with another seed, still shows this one well.
const MAKING = [...SHAPING, "file", "images"];
const LONGEST_CHAIN = 64;

/**
 * Return `{ scene, maker, consumer, rebuilt }`. `scene` is what `recall` found, and `maker` is the
 * node that builds it. `consumer` draws this path. `rebuilt` says that a run builds for this path.
 */
export function sceneFor(place, places) {
  const consumers = places.filter((at) => CONSUMERS.test(kindOf(at)) && isFedBy(at, place));
  const wired = [...consumers, place].map((at) => (makes(at) ? at : sourceOf(at, "scene")));
  const photo = sourceOf(place, "photo");
  const others = places.filter((at) => makes(at) && (!photo || isAt(sourceOf(at, "photo"), photo)));
  const choices = (wired.some(Boolean) ? wired : others).filter(Boolean).map((maker) => ({
    maker,
    scene: sceneOf(maker),
    consumer: consumers[wired.indexOf(maker)],
    rebuilt: !wired.includes(maker) || isAt(maker, place) || isFedBy(maker, place),
  }));
  return choices.find(({ scene }) => scene) ?? choices[0] ?? {};
}

/** Return the Framing node that reshapes this path on its way to `consumer`, if there is one. */
export function framingOf(place, places, consumer) {
  const isBetween = (at) => isFedBy(at, place) && (!consumer || isFedBy(consumer, at));
  return places.find((at) => kindOf(at) === "CamViGFraming" && isBetween(at));
}

const makes = (place) => MAKERS.test(kindOf(place));

/** Recall a node's scene. For a node that only passes one on, such as a switch, look upstream. */
function sceneOf(place, hops = 0) {
  const found = makes(place) && recall(place, "camvig_scene", MAKING);
  // A scene of another photo would mislead, where one with an older depth map still helps.
  if (found?.stale && recall(place, "camvig_scene", ["photo", "file"]).stale) return undefined;
  if (found || hops > LONGEST_CHAIN) return found || undefined;
  const sources = place.node.inputs.map(({ name }) => sourceOf(place, name));
  const earlier = sources.find((at) => makes(at) && kindOf(at) !== "CamViGGenerate");
  const scene = earlier && sceneOf(earlier, hops + 1);
  return scene && { ...scene, stale: scene.stale || makes(place) };
}

function isFedBy(consumer, place) {
  let link = consumer;
  for (let hops = 0; link && hops < LONGEST_CHAIN; hops++) {
    link = sourceOf(link, "path") ?? sourceOf(link, "previous");
    if (isAt(link, place)) return true;
  }
  return false;
}
