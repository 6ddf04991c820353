// Poses the camera and sets keys. Keys are stored only in the text, which the server rewrites.
import { api } from "../../../scripts/api.js";
import { holderOf } from "../graph/links.js";
import { widgetNamed } from "../graph/places.js";
import { asOneStep, button, element } from "../panel.js";

const TOOLS = ["orbit", "slide", "push", "turn"];
const TEXT_HEIGHT = 130;
const UNSET = "This pose is not a key yet. Press Set key to keep it.";
const DROPPED = "That pose was not a key, so the run left it out.";
const PLAIN = "Loop and shake are off until you play.";
const AT_PHOTO = "Frame 0 is the photo. Go to a later frame to set a key.";

let runs = 0;
api.addEventListener("execution_start", () => runs++);

export class KeyEditor {
  tool = element("select", "tool", ...TOOLS.map((name) => new Option(name)));
  #set = button("set", "Set key", "Write this pose into the keyframes (Enter)", () => this.set());
  #delete = button("delete", "Delete", "Delete this frame's key (Delete)", () => this.delete());
  controls = [this.tool, this.#set, this.#delete];
  /** A pose that is not yet a key, as an edit for the server. */
  #draft;
  /** The keyframes text and the count of runs when the last request was made. */
  #text;
  #runs = runs;
  #isPlain = false;

  constructor(node, viewport) {
    this.viewport = viewport;
    this.tool.title = "What dragging the picture does. Shift slides, and the wheel pushes.";
    widgetNamed(node, "keyframes").options.getMinHeight = () => TEXT_HEIGHT;
    viewport.preview.amend = (request) => this.#amended(request);
  }

  /** The frame of the pose that is not yet a key, if there is one. */
  get draftFrame() {
    return this.#draft?.frame;
  }

  /** The playhead's frame in the keys' own time, which a loop speeds up. */
  get frame() {
    const { frame, playhead, preview } = this.viewport;
    const { frames = 1, time_scale: scale = 1 } = preview.answer;
    if (playhead.editing || frame >= frames - 1) return frame;
    const landed = preview.answer.keys?.find((key) => Math.round(key * scale) === frame);
    return landed ?? Math.min(Math.round(frame / scale), frames - 1);
  }

  /** Move the pose by a drag to the right and down, in widths of the picture. */
  nudge(tool, by) {
    const { frame } = this;
    const follows = tool === "slide" || tool === "turn"; // these keep the picture under the pointer
    const scale = follows ? this.viewport.preview.answer.playback.photo_widths : 1;
    this.hold(frame);
    this.#draft ??= { frame };
    this.#draft[tool] = by.map((part, axis) => scale * part + (this.#draft[tool]?.[axis] ?? 0));
    this.viewport.preview.follow();
  }

  /** Start editing at a frame of the keys' own time. */
  hold(frame) {
    this.viewport.playhead.editing = true;
    this.viewport.seek(frame);
  }

  discard() {
    this.#draft = undefined;
  }

  set() {
    return this.#write(this.#draft ?? { frame: this.frame });
  }

  delete() {
    this.viewport.panel.focus({ preventScroll: true }); // a disabled button would drop the focus
    return this.#write({ frame: this.frame, delete: true });
  }

  async move(frame, to) {
    if (await this.#write({ frame, to })) this.viewport.seek(to);
  }

  /** Update the buttons, and return a message for the user if there is one. */
  show({ keys = [] }) {
    const [frame, isDraft] = [this.frame, Boolean(this.#draft)];
    this.#set.disabled = frame === 0;
    this.#set.ariaPressed = isDraft;
    this.#delete.disabled = frame === 0 || !keys.includes(frame) || isDraft;
    this.viewport.screen.picture.classList.toggle("camvig-unset", isDraft);
    const notes = [isDraft && UNSET, this.#isPlain && PLAIN, !frame && keys.length < 2 && AT_PHOTO];
    return notes.filter(Boolean).join(" ");
  }

  #amended(request) {
    const { inputs } = request.node;
    const { playhead, frame } = this.viewport;
    const [hasRun, isRetyped] = [this.#runs !== runs, inputs.keyframes !== this.#text];
    if (hasRun && this.#draft) this.viewport.tell(DROPPED);
    if (hasRun || isRetyped || playhead.playing || frame !== this.#draft?.frame) this.discard();
    [this.#text, this.#runs] = [inputs.keyframes, runs];
    this.#isPlain = playhead.editing && (inputs.loop !== "off" || inputs.shake > 0);
    if (this.#isPlain) Object.assign(inputs, { loop: "off", shake: 0 });
    return { ...request, edit: structuredClone(this.#draft) };
  }

  async #write(edit) {
    const { preview } = this.viewport;
    const widget = holderOf(preview.place, "keyframes")?.widget;
    if (!widget) return this.viewport.tell("Another node computes these keyframes.");
    this.hold(this.frame);
    const before = widget.value;
    const { text, error } = await preview.ask({ edit });
    if (error) return this.viewport.tell(error);
    if (widget.value !== before) return false;
    this.discard();
    asOneStep(() => {
      widget.value = text;
    });
    preview.follow();
    return true;
  }
}
