// Posing the camera and setting keys. The server rewrites the text, which alone holds the keys.
import { holderOf } from "../graph/links.js";
import { widgetNamed } from "../graph/places.js";
import { asOneStep, button, element } from "../panel.js";

const TOOLS = ["orbit", "slide", "push", "turn"];
const TEXT_HEIGHT = 130;

export class KeyEditor {
  tool = element("select", "tool", ...TOOLS.map((name) => new Option(name)));
  #set = button("set", "Set key", "Write this pose into the keyframes (Enter)", () => this.set());
  #delete = button("delete", "Delete", "Delete this frame's key (Delete)", () => this.delete());
  controls = [this.tool, this.#set, this.#delete];
  /** A pose that is not yet a key, as an edit; and the text that it was made for. */
  #draft;
  #text;
  /** Loop and shake would put keys at other frames and poses, so they are off until it plays. */
  #editing = false;

  constructor(node, viewport) {
    this.viewport = viewport;
    this.tool.title = "What dragging the picture does. Shift slides, and the wheel pushes.";
    widgetNamed(node, "keyframes").options.getMinHeight = () => TEXT_HEIGHT;
    viewport.preview.amend = (request) => this.#amended(request);
  }

  /** By this much of the picture's width, to the right and down. */
  nudge(tool, by) {
    const frame = this.viewport.frame;
    this.hold(frame);
    this.#draft ??= { frame };
    this.#draft[tool] = by.map((amount, axis) => amount + (this.#draft[tool]?.[axis] ?? 0));
    this.viewport.preview.follow();
  }

  hold(frame) {
    this.viewport.seek(frame);
    this.#editing = true;
  }

  discard() {
    this.#draft = undefined;
  }

  set() {
    return this.#write(this.#draft ?? { frame: this.viewport.frame });
  }

  delete() {
    this.viewport.panel.focus({ preventScroll: true }); // a disabled button would drop the focus
    return this.#write({ frame: this.viewport.frame, delete: true });
  }

  async move(frame, to) {
    if (await this.#write({ frame, to })) this.viewport.seek(to);
  }

  /** Updates the buttons, and gives a note if there is one. */
  show({ keys = [] }, frame) {
    this.#set.disabled = frame === 0;
    this.#set.ariaPressed = Boolean(this.#draft);
    this.#delete.disabled = frame === 0 || !keys.includes(frame) || Boolean(this.#draft);
    return this.plain ? "Loop and shake are off until you play." : undefined;
  }

  #amended(request) {
    const { inputs } = request.node;
    const { playhead, frame } = this.viewport;
    if (playhead.playing) this.#editing = false;
    if (playhead.playing || frame !== this.#draft?.frame || inputs.keyframes !== this.#text) {
      this.discard();
    }
    this.#text = inputs.keyframes;
    this.plain = this.#editing && (inputs.loop !== "off" || inputs.shake > 0);
    if (this.plain) Object.assign(inputs, { loop: "off", shake: 0 });
    return { ...request, edit: structuredClone(this.#draft) };
  }

  async #write(edit) {
    const { preview } = this.viewport;
    const widget = holderOf(preview.place, "keyframes")?.widget;
    if (!widget) return this.viewport.tell("Another node computes these keyframes.");
    this.hold(this.viewport.frame);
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
