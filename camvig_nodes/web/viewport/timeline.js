// The frames as a bar: the playhead, the keys, and the part that the scene cannot draw.
import { element, onDrag, sharesIn } from "../panel.js";

const ROOM = 1.25; // for keys beyond the last
const LEAST_ROOM = 48;

export class Timeline {
  #length = element("div", "length");
  #refused = element("div", "refused");
  #keys = element("div", "keys");
  #playhead = element("div", "playhead");
  bar = element("div", "timeline", this.#length, this.#refused, this.#keys, this.#playhead);
  #span = 1;
  #shownKeys;
  #drag;

  /** `seek(frame)`, `holdKey(frame)` and `moveKey(frame, to)` are told of the pointer. */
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

  show({ frames = 1, keys, playback }, playhead) {
    const [last, refused] = [frames - 1, playback?.refused ?? frames];
    if (!this.#drag)
      this.#span = Math.max(keys ? Math.max(ROOM * last, LEAST_ROOM) : last, playhead, 1);
    this.#length.style.width = this.#percent(last);
    this.#refused.hidden = refused > last;
    this.#refused.style.left = this.#percent(refused);
    this.#refused.style.width = `max(4px, ${this.#percent(last - refused)})`;
    this.#playhead.style.left = this.#percent(playhead);
    const shown = `${keys} of ${this.#span}`;
    if (this.#drag?.key || shown === this.#shownKeys) return;
    this.#shownKeys = shown;
    this.#keys.replaceChildren(...(keys ?? []).map((frame) => this.#key(frame)));
  }

  #key(frame) {
    const key = Object.assign(element("div", "key"), { title: `Key at frame ${frame}` });
    key.dataset.frame = frame;
    key.style.left = this.#percent(frame);
    return key;
  }

  #percent(frame) {
    return `${(100 * frame) / this.#span}%`;
  }
}
