"""A user who builds graphs in the browser, and the graphs that the tests start from."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

DOTS = {"near": ((70, 50), (255, 0, 0)), "far": ((150, 30), (0, 255, 0))}
WIDTH, HEIGHT = 192, 128
PHOTO = {"photo": ["photo", 0]}
SOURCES = {
    "model": ("CamViGLoad", {}),
    "photo": ("LoadImage", {"image": "dots.png"}),
    "depth": ("CamViGLoadDepth", {"file": "dots.npy"}),
}
SHAPED = PHOTO | {"model": ["model", 0], "depth": ["depth", 0], "metric_depth": True}
GENERATE = {"generate": ("CamViGGenerate", SHAPED | {"path": ["path", 0]})}
SLIDE = "CamViGCameraPath", {"move": "right", "amount": 0.1, "frames": 3}
KEYS = "CamViGKeyframes", {"keyframes": "0:\n8: right=0.05 # end"}

BUILD = """async ([nodes, shown]) => {
  await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
  const made = {};
  for (const [title, [kind]] of Object.entries(nodes)) {
    const node = (made[title] = LiteGraph.createNode(kind, title));
    const at = shown.indexOf(title);
    node.pos = at < 0 ? [-900, 0] : [150 + 450 * at, 150];
    app.graph.add(node);
  }
  for (const [title, [, inputs]] of Object.entries(nodes)) {
    for (const [name, value] of Object.entries(inputs)) {
      const node = made[title];
      if (value.map) made[value[0]].connect(value[1], node, node.findInputSlot(name));
      else node.widgets.find((widget) => widget.name === name).value = value;
    }
  }
  Object.assign(app.canvas.ds, { scale: 0.8, offset: [0, 0] });
  app.canvas.setDirty(true, true);
  window.titled = (title) => [app.graph, ...app.graph.subgraphs.values()]
    .flatMap((graph) => graph.nodes).find((node) => node.title === title);
  window.widget = (title, name) => titled(title).widgets.find((widget) => widget.name === name);
  dispatchEvent(new Event("mouseup")); // so that undo comes back to here
}"""


class User:
    """Nodes go by their titles."""

    def __init__(self, page, backend):
        self.page, self.backend, self.js = page, backend, page.evaluate

    def build(self, *shown, **nodes):
        self.js(BUILD, [SOURCES | nodes, shown])

    def run(self):
        """Gives each node's outputs."""
        queued = self.js("() => app.graphToPrompt()")
        results, shown = self.backend.execute(queued["output"], queued["workflow"])
        announce = """(shown) => {
          app.api.dispatchCustomEvent("execution_start", { prompt_id: "run" });
          for (const [node, output] of Object.entries(shown))
            app.api.dispatchCustomEvent("executed", { node, display_node: node, output });
          app.api.dispatchCustomEvent("status", { exec_info: { queue_remaining: 0 } });
        }"""
        self.js(announce, shown)
        return {queued["output"][key]["_meta"]["title"]: each for key, each in results.items()}

    def part(self, name):
        return self.page.locator(f".camvig-{name}").locator("visible=true").first

    def set(self, title, **values):
        script = """([title, values]) => Object.entries(values).forEach(([name, value]) => {
          widget(title, name).value = value;
          widget(title, name).callback?.(value);
        })"""
        self.js(script, [title, values])

    def value(self, title, name):
        return self.js("(at) => widget(...at).value", [title, name])

    def until(self, check):
        for _ in range(300):
            if found := check():
                return found
            self.page.wait_for_timeout(200)
        pytest.fail(f"It never came true. The view says: {self.part('panel').text_content()}")

    def picture(self):
        """(H, W, 3) as the canvas holds it."""
        url = self.part("canvas").evaluate("(canvas) => canvas.toDataURL()")
        return np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB"))

    def sees(self, frame):
        """Waits until both dots lie within 1% of the width of where a rendered frame has them."""
        wanted = dots_in(frame.numpy() * 255)
        assert np.isfinite(wanted).all()
        self.until(lambda: np.linalg.norm(dots_in(self.picture()) - wanted, axis=1).max() < 0.01)

    def sees_the_scene(self):
        expect(self.part("invented")).to_be_enabled()

    def drag(self, target, right, down=0, button="left"):
        box, mouse = target.bounding_box(), self.page.mouse
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        mouse.move(x, y)
        mouse.down(button=button)
        mouse.move(x + right, y + down, steps=2)
        mouse.up(button=button)

    def seek(self, frame):
        self.part("frame").fill(str(frame))
        self.part("frame").press("Enter")


def dots_in(picture):
    """(2, 2) their centres, in widths of the picture."""
    places = []
    for _, colour in DOTS.values():
        rows, columns = np.nonzero(abs(picture - np.array(colour)).max(2) < 90)
        places.append((columns.mean() + 0.5, rows.mean() + 0.5) if len(rows) else (np.nan,) * 2)
    return np.array(places) / picture.shape[1]


def last_frame(results, title="generate"):
    return results[title][0][0][-1]


classic_only = pytest.mark.parametrize("user", ["classic"], indirect=True)
