// The photo inside PickPoint: a click or a drag sets x and y.
import { holderOf, typedValue } from "./graph/links.js";
import { photoOf } from "./graph/photos.js";
import { watch } from "./graph/watch.js";
import { addPanel, element, isOnScreen, onDrag, setText, sharesIn } from "./panel.js";

const AXES = ["x", "y"];

export function addPointPicker(node) {
  const [marker, notice] = [element("div", "marker"), element("div", "notice")];
  const picture = element("div", "picture", marker);
  const panel = addPanel(node, "picker", 220, picture, notice);
  let place;

  const show = () => {
    const { url, aspect = 1, guessed } = photoOf(place) ?? {};
    const width = Math.min(panel.clientWidth, panel.clientHeight * aspect);
    Object.assign(picture.style, {
      width: `${width}px`,
      height: `${width / aspect}px`,
      backgroundImage: url ? `url(${JSON.stringify(url)})` : "none",
    });
    const point = AXES.map((name) => typedValue(place, name));
    marker.hidden = point.includes(undefined);
    [marker.style.left, marker.style.top] = point.map((share) => `${100 * share}%`);
    setText(notice, guessed ? "Run to see the photo as it arrives here." : "");
  };
  watch(node, (at) => {
    place = at;
    if (isOnScreen(panel)) show();
  });

  const pick = (event) => {
    for (const [axis, share] of sharesIn(picture, event).entries()) {
      const holder = holderOf(place, AXES[axis]);
      if (holder) holder.widget.value = Math.round(1000 * Math.min(Math.max(share, 0), 1)) / 1000;
    }
    show();
    node.setDirtyCanvas(true);
  };
  onDrag(picture, { start: pick, move: pick });
}
