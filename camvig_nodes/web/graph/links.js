// Follows links to find what a run would give to an input. ComfyUI's graphToPrompt does so too,
// but is not safe to poll: other packs' widgets upload files and draw random numbers in it.
import { kindOf, widgetNamed } from "./places.js";

const MUTED = 2;
const BYPASSED = 4;
const MOST_HOPS = 256;

/** Return what feeds an input: `{ widget, node }`, an output's `{ place, slot }`, or undefined. */
export function feedOf(place, name) {
  const { node } = place;
  const slot = node.inputs.findIndex((input) => input.name === name);
  const widget = widgetNamed(node, name);
  return intoInput(place, slot, 0) ?? (widget && { widget, node });
}

/** Return the place of the node that feeds an input. */
export const sourceOf = (place, name) => feedOf(place, name)?.place;

/** Return the widget that holds an input's value, even in a primitive. A computed one has none. */
export function holderOf(place, name) {
  let feed = feedOf(place, name);
  for (let hops = 0; hops < MOST_HOPS && kindOf(feed?.place)?.startsWith("Primitive"); hops++) {
    feed = feedOf(feed.place, "value");
  }
  return feed?.widget ? feed : undefined;
}

export const typedValue = (place, name) => holderOf(place, name)?.widget.value;

/** Return the link into a slot. Subgraph and virtual nodes override `getInputLink`, so skip it. */
export function linkInto(node, slot) {
  const { getInputLink } = globalThis.LiteGraph.LGraphNode.prototype;
  return node.graph && slot >= 0 ? getInputLink.call(node, slot) : null;
}

function intoInput({ node, hosts }, slot, hops) {
  return alongLink(node.graph, hosts, linkInto(node, slot), hops + 1);
}

function alongLink(graph, hosts, link, hops) {
  if (!link || hops > MOST_HOPS) return undefined;
  if (link.originIsIoNode) return fromHost(hosts, graph.inputs[link.origin_slot].name, hops);
  const [node, slot] = [graph.getNodeById(link.origin_id), link.origin_slot];
  if (!node || node.mode === MUTED) return undefined;
  const place = { node, hosts };
  if (node.mode === BYPASSED) return intoInput(place, passedThrough(node, slot), hops);
  if (node.subgraph) {
    const inner = node.resolveSubgraphOutputLink(slot)?.link;
    return alongLink(node.subgraph, [...hosts, node], inner, hops + 1);
  }
  if (node.type === "PrimitiveNode") return node.widgets?.[0] && { widget: node.widgets[0], node };
  if (node.isVirtualNode) return alongLink(graph, hosts, node.getInputLink(slot), hops + 1);
  return { place, slot };
}

function fromHost(hosts, name, hops) {
  const node = hosts.at(-1);
  const slot = node.inputs.findIndex((input) => input.name === name);
  const widget = node.getWidgetFromSlot(node.inputs[slot]);
  return intoInput({ node, hosts: hosts.slice(0, -1) }, slot, hops) ?? (widget && { widget, node });
}

function passedThrough(node, slot) {
  const fits = (input) => input?.type === node.outputs[slot].type;
  return fits(node.inputs[slot]) ? slot : node.inputs.findIndex(fits);
}
