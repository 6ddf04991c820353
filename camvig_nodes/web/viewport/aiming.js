// Click to aim. The point goes into a PickPoint node, which is added if the path has none.
import { holderOf, linkInto, sourceOf } from "../graph/links.js";
import { SHAPING } from "../graph/photos.js";
import { declared, kindOf, widgetNamed } from "../graph/places.js";
import { asOneStep } from "../panel.js";
import { sceneFor } from "./scene_source.js";

const PICKER = "CamViGPickPoint";
const GAP = 40;

/** Return the name of the node's input for a point, if it has one. */
export const aimInput = (node) => ["pivot", "aim"].find((name) => name in declared(node));

/** Aim the node at a `point` of the photo. If that cannot be done, return the reason. */
export function aimAt(place, places, point) {
  let refusal;
  asOneStep(() => {
    const picker = sourceOf(place, aimInput(place.node)) ?? addPicker(place, places);
    const holders = kindOf(picker) === PICKER ? ["x", "y"].map((x) => holderOf(picker, x)) : [];
    if (!holders[0] || !holders[1]) {
      refusal = `To aim, wire a PickPoint with its own x and y to ${aimInput(place.node)}.`;
      return;
    }
    for (const [axis, { widget }] of holders.entries()) widget.value = point[axis];
  });
  return refusal;
}

/** Add a PickPoint, wired like the node that builds the scene so that it finds the same depth. */
function addPicker(place, places) {
  const { node, hosts } = place;
  const like = [sceneFor(place, places).maker, place].find(
    (at) => at?.node.graph === node.graph && sourceOf(at, "photo"),
  );
  if (!like) return undefined;
  const picker = globalThis.LiteGraph.createNode(PICKER);
  node.graph.add(picker);
  for (const name of ["model", ...SHAPING].filter((each) => each in declared(picker))) {
    const widget = widgetNamed(like.node, name);
    if (widget) widgetNamed(picker, name).value = widget.value;
    const link = linkInto(like.node, like.node.findInputSlot(name));
    if (!link) continue;
    const { originIsIoNode, origin_id, origin_slot } = link;
    const [graph, input] = [node.graph, picker.findInputSlot(name)];
    if (originIsIoNode) graph.inputs[origin_slot].connect(picker.inputs[input], picker);
    else graph.getNodeById(origin_id).connect(origin_slot, picker, input);
  }
  picker.connect(0, node, node.findInputSlot(aimInput(node)));
  picker.pos = [node.pos[0], node.pos[1] + node.size[1] + 2 * GAP];
  return { node: picker, hosts };
}
