// Identifies nodes. A node in a subgraph runs once for each use of that subgraph. So a "place" is
// a node together with its hosts, which are the subgraph nodes around it, outermost first.

export const placesIn = (graph, hosts = []) =>
  graph.nodes.flatMap((node) =>
    node.subgraph ? placesIn(node.subgraph, [...hosts, node]) : [{ node, hosts }],
  );

/** Return a place's node id, as a prompt has it. */
export const idOf = ({ node, hosts }) => [...hosts, node].map((each) => each.id).join(":");

export const isAt = (place, other) => Boolean(place && other) && idOf(place) === idOf(other);

export const kindOf = (place) => place?.node.comfyClass;

export const widgetNamed = (node, name) => node.widgets?.find((widget) => widget.name === name);

/** Return the type and options that Python declared for each of a node's inputs, by name. */
export function declared(node) {
  const { required, optional } = node.constructor.nodeData.input;
  return { ...required, ...optional };
}
