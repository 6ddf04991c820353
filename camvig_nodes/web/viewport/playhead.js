// Keeps the frame that a viewport shows, and advances it during playback.
import { app } from "../../../scripts/app.js";
import { idOf } from "../graph/places.js";

const playheads = new Map();

/** Return a node's playhead. Undo and tab switches rebuild every node, and it outlives that. */
export function playheadOf(place) {
  const key = `${app.graph.id} ${idOf(place)}`;
  if (!playheads.has(key)) playheads.set(key, new Playhead());
  return playheads.get(key);
}

export class Playhead {
  /** Whether keys are being edited. Loop and shake are then off, so frames are the keys' own. */
  editing = false;
  /** Until it is moved it rests on the last frame, since the first is the photo for any path. */
  #frame;
  #started;

  get playing() {
    return this.#started !== undefined;
  }

  /** Return the current frame of a path of this length and rate. It may lie beyond the last. */
  frame(frames, fps) {
    if (!this.playing) return this.#frame ?? frames - 1;
    return (this.#frame + Math.floor(((performance.now() - this.#started) * fps) / 1000)) % frames;
  }

  seek(frame) {
    [this.#frame, this.#started] = [frame, undefined];
  }

  playFrom(frame) {
    [this.#frame, this.#started, this.editing] = [frame, performance.now(), false];
  }
}
