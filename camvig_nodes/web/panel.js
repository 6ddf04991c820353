// Helpers that build our DOM widgets, and share the pointer between them and the graph.
import { app } from "../../scripts/app.js";

const LEAST_WIDTH = 320;
const MIDDLE_BUTTON = 1;

/** Run `listener` after whatever `owner[hook]` already does. */
export function after(owner, hook, listener) {
  const original = owner[hook];
  owner[hook] = function (...args) {
    const result = original?.apply(this, args);
    listener(...args);
    return result;
  };
}

/** Create an element whose class in camvig.css is `camvig-NAME`. */
export function element(tag, name, ...children) {
  const made = document.createElement(tag);
  made.className = `camvig-${name}`;
  made.append(...children);
  return made;
}

export function button(name, label, title, onclick) {
  return Object.assign(element("button", name, label), { type: "button", title, onclick });
}

export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text; // or a selection would be lost
}

export function isOnScreen(target) {
  const { left, top, right, bottom, width } = target.getBoundingClientRect();
  return width > 0 && right > 0 && bottom > 0 && left < innerWidth && top < innerHeight;
}

/** Add a dark panel at the foot of the node. It is no part of the prompt or the saved workflow. */
export function addPanel(node, name, height, ...children) {
  const panel = element("div", name, ...children);
  panel.classList.add("camvig-panel");
  panel.style.minHeight = `${height - 20}px`;
  panel.tabIndex = 0;
  panel.dataset.captureWheel = "true"; // Vue nodes leave the wheel to such an element in focus
  panel.addEventListener("wheel", (event) => hasFocus(panel) || passToGraph(event));
  panOnMiddleDrag(panel);
  const options = { serialize: false, hideOnZoom: false, getMinHeight: () => height };
  node.addDOMWidget(name, `camvig-${name}`, panel, options).serialize = false;
  node.setSize([
    Math.max(node.size[0], LEAST_WIDTH),
    Math.max(node.size[1], node.computeSize()[1]),
  ]);
  return panel;
}

export const hasFocus = (panel) => panel.contains(document.activeElement);

function passToGraph(event) {
  event.preventDefault();
  event.stopPropagation();
  app.canvas.canvas.dispatchEvent(new WheelEvent("wheel", event));
}

/** Pan the graph, as a middle-drag does anywhere else on it. */
function panOnMiddleDrag(panel) {
  const move = (event, last) => {
    const { ds } = app.canvas;
    ds.offset[0] += (event.clientX - last.clientX) / ds.scale;
    ds.offset[1] += (event.clientY - last.clientY) / ds.scale;
    app.canvas.setDirty(true, true);
  };
  // On Linux the release would paste, and ComfyUI would add the nodes that were last copied.
  const claim = (event) => event.preventDefault();
  onDrag(panel, { button: MIDDLE_BUTTON, start: claim, move, end: claim });
}

/** Return where an event lies in an element, in fractions of its width and height. */
export function sharesIn(target, { clientX, clientY }) {
  const { left, top, width, height } = target.getBoundingClientRect();
  return [(clientX - left) / width, (clientY - top) / height];
}

/** Report a drag, which the graph underneath must not see. `move` also gets the event before. */
export function onDrag(target, { button = 0, start, move, end }) {
  let last;
  target.style.touchAction = "none";
  target.addEventListener("pointerdown", (event) => {
    if (event.button !== button) return;
    event.stopPropagation();
    target.setPointerCapture(event.pointerId);
    last = event;
    start?.(event);
  });
  target.addEventListener("pointermove", (event) => {
    if (!target.hasPointerCapture(event.pointerId)) return;
    event.stopPropagation();
    move?.(event, last);
    last = event;
  });
  target.addEventListener("pointerup", (event) => {
    if (target.hasPointerCapture(event.pointerId)) end?.(event);
  });
}

/** Make changes to the workflow that are undone as one. */
export function asOneStep(change) {
  app.canvas.emitBeforeChange();
  try {
    change();
  } finally {
    app.canvas.emitAfterChange();
    app.canvas.setDirty(true, true);
  }
}
