// The viewport of a path node. It joins the server's answers, the picture and the controls.
import { sourceOf } from "../graph/links.js";
import { widgetNamed } from "../graph/places.js";
import { watch } from "../graph/watch.js";
import { addPanel, button, element, isOnScreen, setText } from "../panel.js";
import { aimAt, aimInput } from "./aiming.js";
import { listen } from "./input.js";
import { KeyEditor } from "./key_editor.js";
import { canPaint } from "./painter.js";
import { Playhead, playheadOf } from "./playhead.js";
import { Preview } from "./preview.js";
import { Screen } from "./screen.js";
import { Timeline } from "./timeline.js";

const HEIGHT = 260;
const TELL_MILLISECONDS = 5000;
const TOGGLES = {
  aim: ["Aim", "Then click what the camera should hold in place"],
  outside: ["Outside", "See the track from outside. Drag to look around, double-click to reset"],
  invented: ["Invented", "Stripe what the photo does not show"],
};
const NO_SCENE = "Run once, with a node that draws this path, to move through your photo here.";
const NO_WEBGL = "This browser has no WebGL2, so only the track is shown.";
const STALE = "The scene's inputs have changed. Run to update it.";

export const addViewport = (node) => new Viewport(node);

class Viewport {
  preview = new Preview(() => this.show());
  screen = new Screen();
  playhead = new Playhead();
  /** Whether the picture is the scene, and not the track. */
  inside = false;
  #timeline = new Timeline({
    seek: (frame) => this.seek(frame),
    holdKey: (frame) => this.editor.hold(frame),
    moveKey: (frame, to) => this.editor.move(frame, to),
  });
  #play = button("play", "Play", "Play or pause (Space)", () => this.playOrPause());
  #number = Object.assign(element("input", "frame"), { type: "number", min: 0, title: "Frame" });
  #toggles = Object.fromEntries(Object.keys(TOGGLES).map((name) => [name, this.#toggle(name)]));
  #notice = element("div", "notice");
  #caption = element("div", "caption");
  #told;
  #animation;

  constructor(node) {
    this.node = node;
    if (widgetNamed(node, "keyframes")) this.editor = new KeyEditor(node, this);
    for (const toggle of Object.values(this.#toggles)) toggle.disabled = true;
    this.#toggles.aim.hidden = !aimInput(node);
    this.#number.onchange = () => this.seek(Math.max(0, Math.round(this.#number.value)));
    const rows = [
      [this.#play, this.#timeline.bar, this.#number],
      [...(this.editor?.controls ?? []), ...Object.values(this.#toggles)],
    ].map((row) => element("div", "row", ...row));
    const layout = element("div", "layout", this.screen.stage, ...rows, this.#caption);
    this.panel = addPanel(node, "view", HEIGHT, layout, this.#notice);
    listen(this);
    const follow = (place, places) => {
      if (!isOnScreen(this.screen.stage)) return;
      this.playhead = playheadOf(place);
      this.preview.follow(place, places);
      this.show();
    };
    watch(node, follow, () => this.screen.release());
  }

  get frame() {
    const { frames = 1, fps = 1 } = this.preview.answer;
    return this.playhead.frame(frames, fps);
  }

  isOn(toggle) {
    return this.#toggles[toggle].ariaPressed === "true";
  }

  /** Go to a frame. Only a Keyframes node can go beyond the last, to set a key there. */
  seek(frame) {
    const last = this.editor ? frame : (this.preview.answer.frames ?? 1) - 1;
    this.playhead.seek(Math.min(frame, last));
    this.show();
  }

  playOrPause() {
    const atEnd = this.frame >= this.preview.answer.frames - 1;
    if (this.playhead.playing) this.playhead.seek(this.frame);
    else this.playhead.playFrom(atEnd ? 0 : this.frame);
    this.show();
  }

  stopAiming() {
    this.#toggles.aim.ariaPressed = false;
  }

  async aim([x, y]) {
    this.stopAiming();
    const { aimed, error } = await this.preview.ask({ aim: { frame: this.frame, x, y } });
    this.tell(aimed ? aimAt(this.preview.place, this.preview.places, aimed) : error);
  }

  /** Show a message for a few seconds. */
  tell(text) {
    this.#told = { text, until: performance.now() + TELL_MILLISECONDS };
  }

  show() {
    const { answer, error, notes, stale, place } = this.preview;
    if (!place?.node.graph || !isOnScreen(this.screen.stage) || !this.screen.stage.clientHeight)
      return;
    const { frame, playhead } = this;
    this.node.camvigIdle = answer.idle;
    const obstacle = this.#showPicture(frame);
    this.#showControls(frame);
    const told = performance.now() < this.#told?.until && this.#told.text;
    const editing = this.editor?.show(answer);
    const all = [obstacle, stale && answer.playback && STALE, answer.warning, editing, ...notes];
    const words = [...all, ...(answer.notes ?? [])].filter(Boolean).join(" ");
    setText(this.#notice, told || error || words);
    const caption = answer.summary
      ? `${answer.frames} frames  ·  ${answer.summary}`
      : answer.sketch?.caption;
    setText(this.#caption, error ? "" : (caption ?? ""));
    this.screen.picture.classList.toggle("camvig-stale", Boolean(error));
    cancelAnimationFrame(this.#animation);
    if (playhead.playing) this.#animation = requestAnimationFrame(() => this.show());
  }

  /** Show the scene, or else show the track and return the reason. */
  #showPicture(frame) {
    const { answer, scene } = this.preview;
    const { playback, frames, sketch } = answer;
    let obstacle;
    if (!playback) obstacle = sketch && NO_SCENE;
    else if (!canPaint()) obstacle = NO_WEBGL;
    else if (!this.isOn("outside")) {
      const share = Math.min(frame / (frames - 1 || 1), 1);
      const index = Math.round(share * (playback.homes.length - 1));
      obstacle = this.screen.showPlayback(scene, playback, index, this.isOn("invented"));
    }
    if (!playback) this.screen.release();
    this.inside = Boolean(playback) && !obstacle && !this.isOn("outside");
    if (!this.inside) this.screen.showTrack(sketch);
    return obstacle;
  }

  #showControls(frame) {
    const { answer, place, stale } = this.preview;
    const { aim, invented, outside } = this.#toggles;
    invented.disabled = !this.inside;
    aim.disabled = !this.inside || Boolean(stale); // a point of the old scene may not fit the new
    if (aim.disabled) this.stopAiming();
    outside.disabled = !answer.playback;
    const aimed = this.isOn("aim") || (!aim.hidden && sourceOf(place, aimInput(this.node)));
    this.screen.marker.hidden = !(this.inside && aimed);
    const grabs = this.editor || !this.inside ? "grab" : "default";
    this.screen.stage.style.cursor = this.isOn("aim") ? "crosshair" : grabs;
    setText(this.#play, this.playhead.playing ? "Pause" : "Play");
    if (document.activeElement !== this.#number) this.#number.value = frame;
    this.#timeline.show(answer, frame, this.editor?.draftFrame);
  }

  #toggle(name) {
    return button(name, ...TOGGLES[name], () => {
      this.#toggles[name].ariaPressed = !this.isOn(name);
      this.show();
    });
  }
}
