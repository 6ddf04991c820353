// Which scene a path node should show. Most are made downstream of it.
import { sourceOf } from "../graph/links.js";
import { SHAPING } from "../graph/photos.js";
import { isAt, kindOf } from "../graph/places.js";
import { recall } from "../graph/runs.js";

const MAKERS = /^CamViG(Generate|BuildScene|LoadScene|Repaint)$/;
const CONSUMERS = /^CamViG(Generate|RenderScene)$/;
// A scene that was built along another path, or with another seed, still shows this one well.
const MAKING = [...SHAPING, "file", "images"];
const LONGEST_CHAIN = 64;

/**
 * `scene` is what `recall` found, and `maker` the node that makes it. `consumer` draws this path,
 * and `rebuilt` says that a run builds the scene for it.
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
    rebuilt: !wired.includes(maker) || isFedBy(maker, place),
  }));
  return choices.find(({ scene }) => scene) ?? choices[0] ?? {};
}

const makes = (place) => MAKERS.test(kindOf(place));

/** A node that only passes a scene on, such as a switch, is seen through to a maker. */
function sceneOf(place, hops = 0) {
  const found = makes(place) && recall(place, "camvig_scene", MAKING);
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
