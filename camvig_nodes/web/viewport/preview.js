// Keeps the server's answer about one path node up to date, with one request under way at most.
import { Backoff } from "../server.js";
import { NeedsRun, requestFor } from "./request.js";

const ROUTE = "/camvig/view";
const SILENCE = "ComfyUI did not answer. Trying again.";

export class Preview {
  /** The last answer that was not an error, and the scene that it was for. */
  answer = {};
  scene;
  error;
  notes = [];
  stale = false;
  /** Changes a request before it is sent. */
  amend = (request) => request;
  #backoff = new Backoff();
  #asked;
  #waiting = false;

  constructor(changed) {
    this.changed = changed;
  }

  async follow(place = this.place, places = this.places) {
    Object.assign(this, { place, places });
    if (this.#waiting || !place?.node.graph || !this.#backoff.isOver()) return;
    const request = this.#request();
    if (!request || JSON.stringify(request) === this.#asked) return;
    this.#waiting = true;
    const answer = await this.#backoff.ask(ROUTE, request);
    this.#waiting = false;
    this.#asked = answer && JSON.stringify(request);
    this.error = answer ? answer.error : SILENCE;
    if (!this.error) Object.assign(this, { answer, scene: answer.playback && request.scene });
    this.changed();
    this.follow();
  }

  /** Send the present request with these additions, and return the answer. */
  async ask(additions) {
    const request = this.#request();
    const answer = request && (await this.#backoff.ask(ROUTE, { ...request, ...additions }));
    return answer ?? { error: request ? "ComfyUI did not answer." : this.error };
  }

  #request() {
    try {
      const { request, notes, stale } = requestFor(this.place, this.places);
      Object.assign(this, { notes, stale });
      return this.amend(request);
    } catch (error) {
      if (!(error instanceof NeedsRun)) throw error;
      [this.error, this.#asked] = [error.message, undefined];
      return undefined;
    }
  }
}
