// Handles the pointer, the wheel and the keyboard in a viewport.
import { hasFocus, onDrag, sharesIn } from "../panel.js";

const DEGREES_PER_PIXEL = 0.5;
const WIDTHS_PER_NOTCH = 0.03;

export function listen(viewport) {
  const { panel, screen, editor } = viewport;
  const step = (frames) => viewport.seek(Math.max(0, viewport.frame + frames));
  let aimed;

  onDrag(screen.stage, {
    start(event) {
      aimed = viewport.inside && viewport.isOn("aim");
      if (aimed) viewport.aim(sharesIn(screen.picture, event));
    },
    move(event, last) {
      const by = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (!viewport.inside) {
        screen.turn[0] -= by[0] * DEGREES_PER_PIXEL;
        screen.turn[1] += by[1] * DEGREES_PER_PIXEL;
        viewport.show();
      } else if (!aimed) {
        const { width } = screen.picture.getBoundingClientRect();
        const shares = by.map((pixels) => pixels / width);
        editor?.nudge(event.shiftKey ? "slide" : editor.tool.value, shares);
      }
    },
  });

  screen.stage.addEventListener("dblclick", (event) => {
    event.stopPropagation();
    screen.turn = [0, 0];
  });

  panel.addEventListener("wheel", (event) => {
    if (!hasFocus(panel)) return;
    event.preventDefault();
    event.stopPropagation();
    const notches = Math.sign(event.deltaY);
    if (editor && viewport.inside) editor.nudge("push", [0, notches * WIDTHS_PER_NOTCH]);
    else step(notches);
  });

  const keys = {
    " ": () => viewport.playOrPause(),
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    Enter: () => editor?.set(),
    Delete: () => editor?.delete(),
    Backspace: () => editor?.delete(),
    Escape() {
      editor?.discard();
      viewport.stopAiming();
      document.activeElement.blur();
    },
  };
  panel.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || !keys[event.key]) return;
    event.stopPropagation(); // or Delete would delete the node
    const pressesButton = event.target.matches("button") && [" ", "Enter"].includes(event.key);
    if (pressesButton || event.target.matches("input, select")) return;
    event.preventDefault();
    keys[event.key]();
  });
}
