// The photo inside PickPoint: a click or a drag sets x and y.
import { addPanel, after, element, onDrag, poll, widgetNamed } from "./panel.js";
import { photoOf } from "./upstream.js";

export function addPointPicker(node) {
  const marker = element(
    "div",
    `position: absolute; width: 14px; height: 14px; margin: -7px; box-sizing: border-box;
     border: 2px solid #ff5c8a; border-radius: 50%; box-shadow: 0 0 0 1px #000; pointer-events: none`,
  );
  const picture = element(
    "div",
    `position: absolute; inset: 0; margin: auto; cursor: crosshair;
     background: #2b303c center / 100% 100%`,
    marker,
  );
  const panel = addPanel(node, "picker", 220, picture);
  const widgets = ["x", "y"].map((name) => widgetNamed(node, name));

  poll(node, () => {
    const photo = photoOf(node);
    const aspect = photo ? photo.naturalWidth / photo.naturalHeight : node.camvigPoint?.aspect;
    const width = Math.min(panel.clientWidth, panel.clientHeight * (aspect ?? 1));
    Object.assign(picture.style, {
      width: `${width}px`,
      height: `${width / (aspect ?? 1)}px`,
      backgroundImage: `url(${JSON.stringify(photo?.src ?? node.camvigThumbnail ?? "")})`,
    });
    [marker.style.left, marker.style.top] = widgets.map((widget) => `${100 * widget.value}%`);
  });
  after(node, "onExecuted", (output) => {
    node.camvigPoint = output.camvig_point?.[0];
    node.camvigThumbnail = output.camvig_thumbnail?.[0];
  });

  onDrag(picture, (event) => {
    const box = picture.getBoundingClientRect();
    const shares = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    widgets.forEach((widget, axis) => {
      widget.value = Math.round(1000 * Math.min(Math.max(shares[axis], 0), 1)) / 1000;
    });
    node.setDirtyCanvas(true);
  });
}
