// What earlier runs showed. ComfyUI's history keeps each prompt beside its nodes' outputs, so a
// result is found by the inputs that made it: after undo, a reload, or in another tab.
import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { Patience } from "../server.js";
import { feedOf } from "./links.js";
import { idOf, kindOf } from "./places.js";

const MOST_RUNS = 32;
// wired_depth.py sets it in the prompt, whatever the widget says. It changes no other output.
const SET_BY_SERVER = "draw_depth";
const patience = new Patience();
const runs = new Map();
let unread = MOST_RUNS;
let reading = false;

// Every change of the queue is announced, to every page, and ends at most one run.
api.addEventListener("status", () => {
  unread = Math.min(unread + 1, MOST_RUNS);
});

/**
 * The latest `ui` output under `key` of any node whose inputs of these `names` were as this
 * place's are now; with no names, of a node of its kind with all its inputs. Failing that, this
 * very node's latest, marked as `stale`.
 */
export function recall(place, key, names) {
  read();
  let own;
  for (const { prompt, outputs, workflow } of [...runs.values()].reverse()) {
    const known = new Map();
    for (const [id, output] of Object.entries(outputs)) {
      if (!output[key] || !prompt[id]) continue;
      const found = { values: output[key], stale: false };
      if (
        names?.every((name) => isFedAlike(place, name, prompt, id, known)) ??
        isAlike(place, prompt, id, known)
      )
        return found;
      const same = workflow === app.graph.id && id === idOf(place);
      if (same && prompt[id].class_type === kindOf(place)) own ??= { ...found, stale: true };
    }
  }
  return own;
}

function isFedAlike(place, name, prompt, id, known) {
  const [now, then] = [feedOf(place, name), prompt[id].inputs[name]];
  if (Array.isArray(then))
    return now?.slot === then[1] && isAlike(now.place, prompt, then[0], known);
  // A widget may be no part of the prompt, or go into it in a form of its own.
  if (then === undefined || typeof then === "object") return !now?.place;
  return now?.widget ? now.widget.value === then : !now;
}

function isAlike(place, prompt, id, known) {
  const pair = `${idOf(place)} ${id}`;
  if (!known.has(pair)) {
    known.set(pair, false); // for a graph with a cycle
    const names = [...place.node.inputs, ...(place.node.widgets ?? [])].map(({ name }) => name);
    const alike = (name) => name === SET_BY_SERVER || isFedAlike(place, name, prompt, id, known);
    known.set(pair, prompt[id]?.class_type === kindOf(place) && names.every(alike));
  }
  return known.get(pair);
}

async function read() {
  if (!unread || reading || !patience.isOver()) return;
  const count = unread;
  [unread, reading] = [0, true];
  const history = await patience.ask(`/history?max_items=${count}`);
  reading = false;
  if (!history) unread = MOST_RUNS;
  for (const [id, { prompt, outputs }] of Object.entries(history ?? {})) {
    runs.delete(id);
    runs.set(id, { prompt: prompt[2], outputs, workflow: prompt[3].extra_pnginfo?.workflow?.id });
  }
  for (const id of [...runs.keys()].slice(0, -MOST_RUNS)) runs.delete(id);
}
