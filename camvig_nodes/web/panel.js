// What every widget of ours needs from the node that it sits in.

const POLL_MILLISECONDS = 150;
const LEAST_WIDTH = 320;

export const widgetNamed = (node, name) => node.widgets.find((widget) => widget.name === name);

/** The options that Python declared for one of the node's inputs. */
export const declared = (node, name) => node.constructor.nodeData.input.required[name][1];

/** Run `listener` after whatever `owner[hook]` already does. */
export function after(owner, hook, listener) {
  const original = owner[hook];
  owner[hook] = function (...args) {
    const result = original?.apply(this, args);
    listener(...args);
    return result;
  };
}

export function element(tag, style, ...children) {
  const made = document.createElement(tag);
  made.style.cssText = style;
  made.append(...children);
  return made;
}

/** A dark panel at the foot of the node, which is no part of the prompt or the saved workflow. */
export function addPanel(node, name, height, ...children) {
  const panel = element(
    "div",
    `position: relative; width: 100%; height: 100%; min-height: ${height - 20}px; overflow: hidden;
     border-radius: 6px; background: #14161c; color: #e6e9f0; font: 11px/1.4 sans-serif`,
    ...children,
  );
  panel.className = `camvig-${name}`;
  const options = { serialize: false, hideOnZoom: false, getMinHeight: () => height };
  node.addDOMWidget(name, `camvig-${name}`, panel, options).serialize = false;
  node.setSize([Math.max(node.size[0], LEAST_WIDTH), node.computeSize()[1]]);
  return panel;
}

/**
 * Call `check` a few times a second while the node is in a graph. Values change by widget, link,
 * undo, upload and script, in this node or upstream, and no one event covers them all.
 */
export function poll(node, check) {
  let timer;
  after(node, "onAdded", () => (timer ??= setInterval(check, POLL_MILLISECONDS)));
  after(node, "onRemoved", () => (timer = clearInterval(timer)));
}

/** Report each position of a drag, which the graph underneath must not see. */
export function onDrag(target, listener) {
  let last;
  target.style.touchAction = "none";
  target.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    event.stopPropagation();
    target.setPointerCapture(event.pointerId);
    listener(event, (last = event));
  });
  target.addEventListener("pointermove", (event) => {
    if (!target.hasPointerCapture(event.pointerId)) return;
    event.stopPropagation();
    listener(event, last);
    last = event;
  });
}
