// Reads from the graph what a node would be given, for the request in live_view.py.

const PATH_NODES = ["CamViGCameraPath", "CamViGKeyframes", "CamViGImportPath"];
const BYPASSED = 4;
const MUTED = 2;
const LONGEST_CHAIN = 64;

/** Thrown for a value that only running the workflow can give. */
export class NeedsRun extends Error {}

/** The node that feeds an input, looking through reroutes and bypassed nodes; or null. */
export function source(node, name) {
  let slot = node.inputs.findIndex((input) => input.name === name);
  const type = node.inputs[slot]?.type;
  for (let hops = 0; hops < LONGEST_CHAIN; hops++) {
    if (node.inputs[slot]?.link == null) return null;
    node = node.getInputNode(slot);
    if (!node) break; // it comes from outside a subgraph
    if (node.mode === MUTED) return null;
    if (node.type === "Reroute") slot = 0;
    else if (node.mode === BYPASSED) slot = node.inputs.findIndex((input) => input.type === type);
    else return node;
  }
  throw new NeedsRun();
}

/** The picture shown by the node that feeds `photo`, once it has loaded. */
export function photoOf(node) {
  try {
    const picture = source(node, "photo")?.imgs?.[0];
    return picture?.naturalWidth ? picture : null;
  } catch (error) {
    if (error instanceof NeedsRun) return null;
    throw error;
  }
}

/** The request for a path node. `notes` collects what had to be guessed. */
export function describe(node, notes, links = 1) {
  if (!PATH_NODES.includes(node.comfyClass) || links > LONGEST_CHAIN) throw new NeedsRun();
  if (source(node, "poses")) throw new NeedsRun();
  const inputs = widgetValues(node);
  const previous = source(node, "previous");
  const pivot = source(node, "pivot");
  if (previous) inputs.previous = describe(previous, notes, links + 1);
  if (pivot) inputs.pivot = pickedPoint(pivot, notes);
  return { type: node.comfyClass, aspect: aspectOf(node), inputs };
}

function aspectOf(node) {
  const picture = photoOf(node);
  if (picture) return picture.naturalWidth / picture.naturalHeight;
  const linked = node.inputs.some((input) => input.name === "photo" && input.link != null);
  return (linked && node.camvigAspect) || null;
}

function widgetValues(node) {
  const values = {};
  const { required, optional } = node.constructor.nodeData.input;
  for (const name of Object.keys({ ...required, ...optional })) {
    const own = node.widgets.find((widget) => widget.name === name);
    if (!own) continue;
    const giver = source(node, name);
    if (giver && !giver.type.startsWith("Primitive")) throw new NeedsRun();
    if (giver?.inputs?.some((input) => input.link != null)) throw new NeedsRun();
    values[name] = (giver?.widgets?.[0] ?? own).value;
  }
  return values;
}

function pickedPoint(node, notes) {
  if (node.comfyClass !== "CamViGPickPoint") throw new NeedsRun();
  const { x, y } = widgetValues(node);
  const measured = node.camvigPoint;
  if (measured?.x === x && measured?.y === y) return measured;
  const shaped = ["model", "depth", "shape"].some((name) => source(node, name));
  if (shaped) notes.add("Run to find the pivot's depth.");
  return { x, y, aspect: aspectOf(node) ?? measured?.aspect ?? 16 / 9, depth: 1 };
}
