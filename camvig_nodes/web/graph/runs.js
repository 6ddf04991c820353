// Finds what earlier runs showed. ComfyUI's history keeps each prompt beside its nodes' outputs, so a
// result is found by the inputs that made it: after undo, a reload, or in another tab.
import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { Backoff } from "../server.js";
import { stampOf } from "./files.js";
import { feedOf } from "./links.js";
import { idOf, kindOf } from "./places.js";

const MOST_RUNS = 32;
const backoff = new Backoff();
const runs = new Map();
let unread = MOST_RUNS;
let reading = false;

// Every change of the queue is announced, to every page, and ends at most one run.
api.addEventListener("status", () => {
  unread = Math.min(unread + 1, MOST_RUNS);
});

/**
 * Find the latest run whose `ui` output has `key`, and return `{ values, output, stale }`.
 *
 * With `names`, any node will do whose inputs of those names were what this place's are now.
 * Without, it must be a node of the same kind, with all the same inputs. If there is none, the
 * result is this very node's latest, marked as `stale`.
 */
export function recall(place, key, names) {
  read();
  let own;
  for (const { prompt, outputs, workflow } of [...runs.values()].reverse()) {
    const known = new Map();
    for (const [id, output] of Object.entries(outputs)) {
      if (!output[key] || !prompt[id]) continue;
      const found = { values: output[key], output, stale: false };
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

/** Whether any node of this kind gave a warning in a recent run. This is quicker than `recall`. */
export function hasWarned(kind) {
  read();
  return [...runs.values()].some(({ prompt, outputs }) =>
    Object.keys(outputs).some(
      (id) => outputs[id].camvig_warnings?.length && prompt[id]?.class_type === kind,
    ),
  );
}

function isFedAlike(place, name, prompt, id, known) {
  const [now, then] = [feedOf(place, name), prompt[id].inputs[name]];
  // prompts.py sets some inputs itself, whatever the graph says.
  if (prompt[id]._meta?.camvig_implied?.includes(name)) return !now?.place;
  if (Array.isArray(then))
    return now?.slot === then[1] && isAlike(now.place, prompt, then[0], known);
  // A widget may be no part of the prompt, or go into it in a form of its own.
  if (then === undefined || typeof then === "object") return !now?.place;
  return now?.widget ? now.widget.value === then || changesByItself(now.widget) : !now;
}

/** Whether a widget's value differs from run to run although the user leaves it alone. */
function changesByItself({ name, value, linkedWidgets }) {
  if (name === "filename_prefix") return /%.+%/.test(value);
  return /^(randomize|increment|decrement)$/.test(linkedWidgets?.[0]?.value);
}

function isAlike(place, prompt, id, known) {
  const pair = `${idOf(place)} ${id}`;
  if (!known.has(pair)) {
    known.set(pair, false); // for a graph with a cycle
    const names = [...place.node.inputs, ...(place.node.widgets ?? [])].map(({ name }) => name);
    const alike =
      prompt[id]?.class_type === kindOf(place) &&
      names.every((name) => isFedAlike(place, name, prompt, id, known)) &&
      isSameFile(place, prompt[id]);
    known.set(pair, alike);
  }
  return known.get(pair);
}

function isSameFile(place, ran) {
  const [now, then] = [stampOf(place), ran._meta?.camvig_stamp];
  return now === undefined || then === undefined || now === then;
}

async function read() {
  if (!unread || reading || !backoff.isOver()) return;
  const count = unread;
  [unread, reading] = [0, true];
  const history = await backoff.ask(`/history?max_items=${count}`);
  reading = false;
  if (!history) unread = MOST_RUNS;
  for (const [id, { prompt, outputs }] of Object.entries(history ?? {})) {
    runs.delete(id);
    runs.set(id, { prompt: prompt[2], outputs, workflow: prompt[3].extra_pnginfo?.workflow?.id });
  }
  for (const id of [...runs.keys()].slice(0, -MOST_RUNS)) runs.delete(id);
}
