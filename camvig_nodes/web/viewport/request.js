// The request for a path node's view, read from the graph. viewport/routes.py answers it.
import { holderOf, sourceOf, typedValue } from "../graph/links.js";
import { photoOf, SHAPING } from "../graph/photos.js";
import { declared, kindOf } from "../graph/places.js";
import { recall } from "../graph/runs.js";
import { sceneFor } from "./scene_source.js";

const DESCRIBED = /^CamViG(CameraPath|Keyframes|ImportPath|Framing|KenBurns|PickPoint)$/;
const SURVEYING = [...SHAPING, "model"];
const DRAWING = ["width", "height", "crop"];
const MOST_NODES = 64;

/** Thrown for a value that only running the workflow can give. */
export class NeedsRun extends Error {}

/** `{ request, notes, stale }`. The notes say what had to be guessed. */
export function requestFor(place, places) {
  const walk = { notes: new Set(), nodes: 0 };
  const { scene, consumer, rebuilt } = sceneFor(place, places);
  const values = consumer ? DRAWING.map((name) => [name, typedValue(consumer, name)]) : [];
  const [node, drawing] = [describe(place, walk), Object.fromEntries(values)];
  const request = { node, scene: scene?.values.at(-1), drawing, rebuilt };
  return { request, notes: [...walk.notes], stale: scene?.stale };
}

function describe(place, walk) {
  if (++walk.nodes > MOST_NODES) throw new NeedsRun(`The viewport follows ${MOST_NODES} nodes.`);
  const names = Object.keys(declared(place.node)).filter((name) => !SURVEYING.includes(name));
  const inputs = Object.fromEntries(names.map((name) => [name, given(place, name, walk)]));
  const surveys = "model" in declared(place.node);
  const survey = surveys ? recall(place, "camvig_survey", SURVEYING) : undefined;
  const photo = photoOf(place);
  return {
    type: kindOf(place),
    inputs,
    aspect: photo && (photo.aspect ?? null),
    survey: survey?.stale ? undefined : survey?.values.at(-1),
    shaped: ["model", "depth", "shape"].some((name) => sourceOf(place, name)),
  };
}

function given(place, name, walk) {
  const [holder, source] = [holderOf(place, name), sourceOf(place, name)];
  if (holder || !source) return holder?.widget.value;
  if (DESCRIBED.test(kindOf(source))) return describe(source, walk);
  const ran = recall(place, "camvig_given", [name]);
  const value = ran?.values.at(-1)[name];
  const advice = `Another node computes ${name}. Run to update.`;
  if (value === undefined) throw new NeedsRun(advice);
  if (ran.stale) walk.notes.add(advice);
  return value;
}
