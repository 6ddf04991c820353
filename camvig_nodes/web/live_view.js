// The path in 3D. Python works out every line; this only turns them towards the viewer.
import { api } from "../../scripts/api.js";
import { addPanel, after, element, onDrag, poll } from "./panel.js";
import { NeedsRun, describe } from "./upstream.js";

const DEGREES_PER_PIXEL = 0.5;
const CAPTION_HEIGHT = 20;
const OVERSAMPLING = 2; // stays sharp when the graph is zoomed in

export function addLiveView(node) {
  const canvas = element("canvas", "position: absolute; width: 100%; height: 100%; cursor: grab");
  const overlay = "position: absolute; left: 8px; right: 8px; pointer-events: none;";
  const caption = element("div", `${overlay} bottom: 4px; color: #8b93a7`);
  const notice = element("div", `${overlay} top: 4px; color: #ffb347`);
  const panel = addPanel(node, "view", 230, canvas, caption, notice);
  canvas.title = "Drag to look around. Double-click to reset.";

  let sketch, asked, waiting;
  let turn = { yaw: 0, pitch: 0 };
  const redraw = () => draw(canvas, sketch, turn);
  const show = (answer, note = "") => {
    sketch = answer.sketch;
    node.camvigIdle = answer.idle;
    caption.textContent = sketch?.caption ?? "";
    notice.textContent = answer.error ?? note;
    redraw();
  };

  poll(node, async () => {
    if (waiting || !panel.clientWidth) return;
    const notes = new Set();
    const request = requestFor(node, notes);
    const state = [request, ...notes].join();
    if (state === asked) return;
    asked = state;
    if (!request) return show({ sketch }, "Inputs come from other nodes: run to update.");
    waiting = true;
    show(await ask(request), [...notes].join(" "));
    waiting = false;
  });
  after(node, "onExecuted", (output) => {
    if (!output.camvig_sketch) return;
    node.camvigAspect = output.camvig_aspect[0];
    show({ sketch: output.camvig_sketch[0] });
    // Widgets may have changed while the run was queued.
    if (requestFor(node, new Set())) asked = undefined;
  });

  onDrag(canvas, (event, last) => {
    turn.yaw -= (event.clientX - last.clientX) * DEGREES_PER_PIXEL;
    turn.pitch += (event.clientY - last.clientY) * DEGREES_PER_PIXEL;
    redraw();
  });
  canvas.addEventListener("dblclick", (event) => {
    event.stopPropagation();
    turn = { yaw: 0, pitch: 0 };
    redraw();
  });
  new ResizeObserver(redraw).observe(panel);
}

function requestFor(node, notes) {
  try {
    return JSON.stringify(describe(node, notes));
  } catch (error) {
    if (error instanceof NeedsRun) return null;
    throw error;
  }
}

async function ask(body) {
  try {
    const headers = { "Content-Type": "application/json" };
    return await (await api.fetchApi("/camvig/sketch", { method: "POST", headers, body })).json();
  } catch {
    return { error: "ComfyUI did not answer." };
  }
}

/** Right and down, in the sketch's radii, as `Sketch.projected` has it. */
function projector(sketch, turn) {
  const [yaw, pitch] = [sketch.yaw + turn.yaw, sketch.pitch + turn.pitch].map(
    (degrees) => (degrees * Math.PI) / 180,
  );
  return (point) => {
    const [x, y, z] = point.map((value, axis) => (value - sketch.centre[axis]) / sketch.radius);
    const away = z * Math.cos(yaw) - x * Math.sin(yaw);
    return [x * Math.cos(yaw) + z * Math.sin(yaw), y * Math.cos(pitch) - away * Math.sin(pitch)];
  };
}

function draw(canvas, sketch, turn) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = width * OVERSAMPLING; // which also clears it
  canvas.height = height * OVERSAMPLING;
  if (!sketch) return;
  const project = projector(sketch, turn);
  const scale = Math.min(0.42 * width, 0.58 * (height - CAPTION_HEIGHT));
  const context = canvas.getContext("2d");
  context.scale(OVERSAMPLING, OVERSAMPLING);
  context.translate(width / 2, (height - CAPTION_HEIGHT) / 2);
  context.lineCap = context.lineJoin = "round";
  for (const line of sketch.lines) {
    context.beginPath();
    for (const [x, y] of line.points.map(project)) context.lineTo(x * scale, y * scale);
    context.strokeStyle = line.colour;
    context.lineWidth = 0.75 * line.width;
    context.stroke();
  }
}
