// Reads a path node and those before it off the graph, as a request for viewport/routes.py.
import { stampOf } from "../graph/files.js";
import { holderOf, sourceOf, typedValue } from "../graph/links.js";
import { photoOf, SHAPING } from "../graph/photos.js";
import { declared, kindOf } from "../graph/places.js";
import { recall } from "../graph/runs.js";
import { framingOf, sceneFor } from "./scene_source.js";

const DESCRIBED = /^CamViG(CameraPath|Keyframes|ImportPath|Framing|KenBurns|PickPoint)$/;
const SURVEYING = [...SHAPING, "model"];
// PhotoToVideo has these inputs too, but they do not change its path.
const NOT_OF_PATH = [...SURVEYING, "scene_motion", "long_side", "look", "motion_regions"];
const DRAWING = ["width", "height", "crop", "holes"];
const MOST_NODES = 64;

/** Thrown for a value that only running the workflow can give. */
export class NeedsRun extends Error {}

/** Return `{ request, notes, stale }`. The notes are messages for the user. */
export function requestFor(place, places) {
  const walk = { notes: new Set(), nodes: 0 };
  const { scene, consumer, rebuilt } = sceneFor(place, places);
  const values = consumer ? DRAWING.map((name) => [name, typedValue(consumer, name)]) : [];
  const [node, drawing] = [describe(place, walk), Object.fromEntries(values)];
  const later = framingOf(place, places, consumer);
  const framing = later && describeFraming(later, walk);
  const request = { node, framing, scene: scene?.values.at(-1), drawing, rebuilt };
  const clips = scene?.output.camvig_scene_count.reduce((sum, count) => sum + count);
  if (clips > 1) walk.notes.add(`This is one of ${clips} clips.`);
  return { request, notes: [...walk.notes], stale: scene?.stale };
}

/** Until a run has computed its inputs, the view does without the later Framing node. */
function describeFraming(place, walk) {
  try {
    return describe(place, walk, ["path"]);
  } catch (error) {
    if (!(error instanceof NeedsRun)) throw error;
    walk.notes.add("Run to see the shape that Framing gives.");
    return undefined;
  }
}

function describe(place, walk, skipped = []) {
  if (++walk.nodes > MOST_NODES) throw new NeedsRun(`The viewport follows ${MOST_NODES} nodes.`);
  const isWanted = (name) => !NOT_OF_PATH.includes(name) && !skipped.includes(name);
  const names = Object.keys(declared(place.node)).filter(isWanted);
  const inputs = Object.fromEntries(names.map((name) => [name, given(place, name, walk)]));
  const surveys = "model" in declared(place.node);
  const survey = surveys ? recall(place, "camvig_survey", SURVEYING) : undefined;
  const photo = photoOf(place);
  return {
    type: kindOf(place),
    inputs,
    stamp: stampOf(place), // the server ignores it, but a new one makes the page ask again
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
