// Requests to ComfyUI, which may be busy, restarting or gone.
import { api } from "../../scripts/api.js";

const FIRST_WAIT = 500;
const LONGEST_WAIT = 8000;
const TIMEOUT = 30000;

/** Sends requests, with exponential backoff after failures. Times are in milliseconds. */
export class Backoff {
  #wait = FIRST_WAIT;
  #until = 0;

  isOver() {
    return performance.now() >= this.#until;
  }

  /** Return the answer to a GET, or to a POST of `request`. It is undefined if none came. */
  async ask(route, request) {
    const headers = { "Content-Type": "application/json" };
    const post = request && { method: "POST", headers, body: JSON.stringify(request) };
    try {
      const response = await api.fetchApi(route, { ...post, signal: AbortSignal.timeout(TIMEOUT) });
      if (!response.ok) throw new Error(response.statusText);
      const answer = await response.json();
      this.#wait = FIRST_WAIT;
      return answer;
    } catch {
      this.#until = performance.now() + this.#wait;
      this.#wait = Math.min(2 * this.#wait, LONGEST_WAIT);
      return undefined;
    }
  }
}
