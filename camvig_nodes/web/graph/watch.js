// Polls our nodes several times a second. Values change by widget, link, undo, upload and
// script, in a node or upstream, and no event covers them all, nor every way in and out of a graph.
import { app } from "../../../scripts/app.js";
import { placesIn } from "./places.js";

const MILLISECONDS = 100;
const watchers = new WeakMap();
const openings = new WeakMap();
let present = new Map();

/** `check(place, places)` is called while the node is in the open workflow, and `gone()` after. */
export function watch(node, check, gone) {
  watchers.set(node, [...(watchers.get(node) ?? []), { check, gone }]);
}

export function startWatching() {
  app.canvas.canvas.addEventListener("subgraph-opened", ({ detail }) => {
    if (detail.fromNode) openings.set(detail.fromNode, performance.now());
  });
  setInterval(() => document.hidden || app.configuringGraph || look(), MILLISECONDS);
}

function look() {
  const [places, before] = [placesIn(app.graph), present];
  // Of a subgraph's uses, a node shows the one that was opened last.
  const opened = ({ hosts }) => hosts.reduce((sum, host) => sum + (openings.get(host) ?? 0), 0);
  const watched = places.filter(({ node }) => watchers.has(node));
  present = new Map(watched.sort((a, b) => opened(a) - opened(b)).map((at) => [at.node, at]));
  for (const node of before.keys()) {
    if (!present.has(node)) for (const { gone } of watchers.get(node)) gone?.();
  }
  for (const [node, place] of present) {
    try {
      for (const { check } of watchers.get(node)) check(place, places);
    } catch (error) {
      reportError(error); // one odd node must not stop the others
    }
  }
}
