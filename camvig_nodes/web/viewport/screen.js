// Draws the viewport's picture, which is a frame of the playback or the track from outside.
import { element } from "../panel.js";
import { keepScenes, meshesOf } from "./meshes.js";
import { canPaint, keepMeshes, paint } from "./painter.js";
import { drawTrack } from "./track.js";

const LONGEST_SIDE = 1280;
const screens = new Map();

export class Screen {
  canvas = element("canvas", "canvas");
  marker = element("div", "marker");
  picture = element("div", "picture", this.canvas, this.marker);
  stage = element("div", "stage", this.picture);
  /** The yaw and pitch that the user has added to the outside view, in degrees. */
  turn = [0, 0];
  #drawn = [];

  /** Draw the playback's frame at `index`. If that cannot be done, return the reason. */
  showPlayback(scene, playback, index, marked) {
    this.#hold(scene);
    const meshes = meshesOf(scene, playback.homes[index]);
    if (!meshes || meshes.error) return meshes?.error ?? "Loading the scene.";
    this.#fit(playback.aspect);
    if (this.#isNew(meshes, playback, index, marked) && canPaint()) {
      paint(this.canvas, meshes, playback.matrices[index], marked);
    }
    const { style } = this.marker;
    [style.left, style.top] = playback.pivots[index].map((x) => `${100 * x}%`);
    return undefined;
  }

  showTrack(sketch) {
    this.#fit(this.stage.clientWidth / this.stage.clientHeight);
    const pixel = this.canvas.width / this.stage.clientWidth;
    if (this.#isNew(sketch, ...this.turn)) drawTrack(this.canvas, sketch, this.turn, pixel);
  }

  /** Free the meshes that no other screen shows. */
  release() {
    if (screens.delete(this)) keepMeshes(keepScenes([...screens.values()]));
  }

  #hold(scene) {
    if (screens.get(this) === scene) return;
    screens.set(this, scene);
    const kept = keepScenes([...screens.values()]);
    if (kept.length) keepMeshes(kept);
  }

  #fit(aspect) {
    const { clientWidth, clientHeight } = this.stage;
    const width = Math.min(clientWidth, clientHeight * aspect);
    Object.assign(this.picture.style, { width: `${width}px`, height: `${width / aspect}px` });
    const zoom = (devicePixelRatio * this.stage.getBoundingClientRect().width) / clientWidth;
    const pixels = Math.min(width * zoom, LONGEST_SIDE, LONGEST_SIDE * aspect);
    const size = [pixels, pixels / aspect].map((side) => Math.max(1, Math.round(side)));
    if (size[0] === this.canvas.width && size[1] === this.canvas.height) return;
    [this.canvas.width, this.canvas.height] = size;
    this.#drawn = [];
  }

  #isNew(...state) {
    const before = this.#drawn;
    this.#drawn = state;
    return state.length !== before.length || state.some((part, at) => part !== before[at]);
  }
}
