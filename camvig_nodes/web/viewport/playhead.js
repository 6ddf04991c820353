// Which frame a viewport shows, and its passing while it plays.

export class Playhead {
  /** Frame 0 is the photo whatever the path, so it waits at the end until it is moved. */
  #frame;
  #started;

  get playing() {
    return this.#started !== undefined;
  }

  /** Of a path with so many frames, at this rate. It may lie beyond the last. */
  frame(frames, fps) {
    if (!this.playing) return this.#frame ?? frames - 1;
    return (this.#frame + Math.floor(((performance.now() - this.#started) * fps) / 1000)) % frames;
  }

  seek(frame) {
    [this.#frame, this.#started] = [frame, undefined];
  }

  playFrom(frame) {
    [this.#frame, this.#started] = [frame, performance.now()];
  }
}
