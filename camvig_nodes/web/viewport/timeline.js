// Draws the timeline: the playhead, the keys, and the part that the scene cannot draw.
import { element, onDrag, sharesIn } from "../panel.js";

const ROOM = 1.25; // for keys beyond the last
const LEAST_ROOM = 48;

export class Timeline {
  #length = element("div", "length");
  #refused = element("div", "refused");
  #keys = element("div", "keys");
  #playhead = element("div", "playhead");
  #draft = element("div", "draft");
  bar = element(
    "div",
    "timeline",
    this.#length,
    this.#refused,
    this.#keys,
    this.#draft,
    this.#playhead,
  );
  #span = 1;
  #shownKeys;
  #drag;

  /** `seek(frame)`, `holdKey(frame)` and `moveKey(frame, to)` are called by gestures. */
  constructor({ seek, holdKey, moveKey }) {
    const frameAt = (event) => Math.max(0, Math.round(sharesIn(this.bar, event)[0] * this.#span));
    onDrag(this.bar, {
      start: (event) => {
        const frame = Number(event.target.dataset.frame);
        this.#drag = frame > 0 ? { key: event.target, frame, grip: frameAt(event) - frame } : {};
        if (frame > 0) holdKey(frame);
        else seek(frameAt(event));
      },
      move: (event) => {
        const drag = this.#drag;
        if (!drag.key) return seek(Math.min(frameAt(event), Math.floor(this.#span)));
        drag.to = Math.max(1, frameAt(event) - drag.grip);
        drag.key.style.left = this.#percent(drag.to);
      },
      end: () => {
        const { frame, to = frame } = this.#drag;
        this.#drag = this.#shownKeys = undefined;
        if (to !== frame) moveKey(frame, to);
      },
    });
  }

  /** `draft` is the frame of a pose that is not yet a key. It gets a hollow mark. */
  show({ frames = 1, keys, time_scale: scale, playback }, playhead, draft) {
    const [last, refused] = [frames - 1, playback?.refused ?? frames];
    if (!this.#drag)
      this.#span = Math.max(keys ? Math.max(ROOM * last, LEAST_ROOM) : last, playhead, 1);
    this.#length.style.width = this.#percent(last);
    this.#refused.hidden = refused > last;
    this.#refused.style.left = this.#percent(refused);
    this.#refused.style.width = `max(4px, ${this.#percent(last - refused)})`;
    this.#playhead.style.left = this.#percent(playhead);
    this.#draft.hidden = draft === undefined;
    this.#draft.style.left = this.#percent(draft);
    const shown = `${keys} times ${scale} of ${this.#span}`;
    if (this.#drag?.key || shown === this.#shownKeys) return;
    this.#shownKeys = shown;
    this.#keys.replaceChildren(...(keys ?? []).map((frame) => this.#key(frame, scale)));
  }

  /** Make a key's mark, at the frame on which the key lands. */
  #key(frame, scale) {
    const key = Object.assign(element("div", "key"), { title: `Key at frame ${frame}` });
    key.dataset.frame = frame;
    key.style.left = this.#percent(Math.round(frame * scale));
    return key;
  }

  #percent(frame) {
    return `${(100 * frame) / this.#span}%`;
  }
}
