// Where nodes are. A node in a subgraph runs once for each use of that subgraph, so a "place" is a
// node with its hosts: the subgraph nodes around it, outermost first.

export const placesIn = (graph, hosts = []) =>
  graph.nodes.flatMap((node) =>
    node.subgraph ? placesIn(node.subgraph, [...hosts, node]) : [{ node, hosts }],
  );

/** Its key in a prompt. */
export const idOf = ({ node, hosts }) => [...hosts, node].map((each) => each.id).join(":");

export const isAt = (place, other) => Boolean(place && other) && idOf(place) === idOf(other);

export const kindOf = (place) => place?.node.comfyClass;

export const widgetNamed = (node, name) => node.widgets?.find((widget) => widget.name === name);

/** What Python declared of a node's inputs: each name's type and options. */
export function declared(node) {
  const { required, optional } = node.constructor.nodeData.input;
  return { ...required, ...optional };
}
