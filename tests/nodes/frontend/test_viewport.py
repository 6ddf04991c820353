"""The viewport, and our other views, driven as a user would: with classic nodes, then Vue ones."""

import base64
import io
import re
import shutil
from datetime import date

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


@pytest.fixture(scope="session", autouse=True)
def dots(backend):
    """A dot on a near card, and one on the wall behind it."""
    photo, depth = np.full((HEIGHT, WIDTH, 3), 110, np.uint8), np.full((HEIGHT, WIDTH), 3.0)
    photo[30:100, 50:110], depth[30:100, 50:110] = (40, 60, 160), 1.5
    for (x, y), colour in DOTS.values():
        photo[y - 4 : y + 4, x - 4 : x + 4] = colour
    for name in "dots.png", "batch.png":
        Image.fromarray(photo).save(backend.inputs / name)
    np.save(backend.inputs / "dots.npy", depth)


@pytest.fixture(scope="module", params=["classic", "vue"])
def user(page, backend, request):
    script = """async (vue) => {
      await app.extensionManager.setting.set("Comfy.Minimap.Visible", false);
      await app.extensionManager.setting.set("Comfy.VueNodes.Enabled", vue);
    }"""
    page.evaluate(script, request.param == "vue")
    user = User(page, backend)
    user.build("path", path=SLIDE, **GENERATE)
    expect(page.locator(".lg-node .camvig-view")).to_have_count(int(request.param == "vue"))
    user.run()
    return user


classic_only = pytest.mark.parametrize("user", ["classic"], indirect=True)


def test_points_land_where_the_render_puts_them_with_no_further_run(user):
    user.build("path", path=SLIDE, **GENERATE)
    first = last_frame(user.run())
    user.sees(first)
    user.set("path", move="orbit_up", amount=6, fov=65)
    user.set("generate", width=150, height=120, crop=True)
    expect(user.part("caption")).to_contain_text("turn 6.0°")
    user.until(lambda: np.divide(*user.picture().shape[1::-1]) == pytest.approx(1.25, abs=0.02))
    before = dots_in(user.picture())
    second = last_frame(user.run())
    assert np.linalg.norm(before - dots_in(second.numpy() * 255), axis=1).max() < 0.01
    assert abs(before - dots_in(first.numpy() * 255)).max() > 0.05


@classic_only
def test_a_framed_shot_of_a_built_scene_and_the_end_of_its_reach(user):
    shot = {"preset": "right", "centred": True, "aspect": "2:1", "duration": 0.125}
    nodes = {
        "scene": ("CamViGBuildScene", SHAPED),
        "path": ("CamViGFraming", shot | {"scene": ["scene", 0]}),
        "render": ("CamViGRenderScene", {"scene": ["scene", 0], "path": ["path", 0]}),
    }
    user.build("path", **nodes)
    frames = user.run()["render"][0][0]
    user.sees(frames[-1])
    user.seek(0)
    user.sees(frames[0])
    expect(user.page.locator(".camvig-refused")).to_be_hidden()
    user.set("path", crop=False, centred=False, amount=2)
    expect(user.part("notice")).to_contain_text("From frame 1 (counting from 0) the path is beyond")
    expect(user.part("refused")).to_be_visible()


def test_it_plays_scrubs_marks_what_is_invented_and_shows_the_track(user):
    def marked():
        picture = user.picture().astype(int)
        return (picture[..., 0] - picture[..., 1] > 50) & (picture[..., 2] > 130)

    user.build("path", path=(SLIDE[0], SLIDE[1] | {"frames": 101}), **GENERATE)
    user.sees_the_scene()
    assert not marked().any()
    user.part("invented").click()
    # A slide to the right looks past the right border, and behind the card's right side.
    shares = marked().mean(0)
    assert shares[-3] > 0.9 and shares[len(shares) * 42 // 100] > 0.4 and not shares[:60].any()
    user.part("timeline").click()
    assert int(user.part("frame").input_value()) == pytest.approx(50, abs=2)
    paused = user.picture()
    user.part("play").click()
    user.until(lambda: (user.picture() != paused).any())
    user.part("outside").click()
    assert (user.picture().sum(2) == 0).mean() > 0.7
    user.part("play").click()


def test_keys_are_set_moved_deleted_and_undone_in_the_text(user):
    def becomes(check):
        return user.until(lambda: check(text := user.value("path", "keyframes")) and text)

    user.build("path", path=KEYS, **GENERATE)
    user.sees_the_scene()
    user.seek(20)
    before = dots_in(user.picture())
    user.part("tool").select_option("slide")
    user.drag(user.part("picture"), user.part("picture").bounding_box()["width"] / 10)
    # The wall is at the median depth, so it stays under the pointer.
    user.until(lambda: abs(dots_in(user.picture())[1] - before[1] - (0.1, 0)).max() < 0.01)
    assert user.value("path", "keyframes") == KEYS[1]["keyframes"]
    user.part("set").click()
    text = becomes(lambda text: "20:" in text)
    assert text.startswith("0:\n8: right=0.05 # end\n20: left=0.05")

    key = user.page.locator(".camvig-key[data-frame='8']")
    user.drag(key, user.part("timeline").bounding_box()["width"] / 2)
    moved = becomes(lambda text: "\n8:" not in text)
    assert moved == text.replace("8: right=0.05 # end\n", "") + "\n32: right=0.05 # end"
    user.page.keyboard.press("Delete")
    assert becomes(lambda text: "32:" not in text) == moved.rpartition("\n")[0]
    user.page.keyboard.press("Control+z")
    becomes(moved.__eq__)
    expect(user.page.locator(".camvig-key").locator("visible=true")).to_have_count(3)
    user.sees_the_scene()
    expect(user.part("frame")).to_have_value("32")
    user.seek(20)
    user.js("""async () => {
      const tab = app.extensionManager.workflow.activeWorkflow;
      await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
      await app.loadGraphData(tab.activeState, true, true, tab);
    }""")
    user.sees_the_scene()
    expect(user.part("frame")).to_have_value("20")
    user.seek(32)
    user.part("delete").click()
    becomes(lambda text: "32:" not in text)
    expect(user.part("delete")).to_be_disabled()
    expect(user.part("view")).to_be_focused()


def test_a_click_aims_and_the_orbit_then_holds_that_point(user):
    user.build("path", path=("CamViGCameraPath", {"frames": 3}), **GENERATE)
    user.sees_the_scene()
    x, y = dots_in(user.picture())[0] * user.part("picture").bounding_box()["width"]
    user.part("aim").click()
    user.page.keyboard.press("Escape")
    expect(user.part("aim")).to_have_attribute("aria-pressed", "false")
    user.part("aim").click()
    user.part("picture").click(position={"x": x, "y": y})
    user.until(lambda: user.js("() => !!titled('CamViG PickPoint')"))
    point = [user.value("CamViG PickPoint", axis) for axis in "xy"]
    assert point == pytest.approx(np.divide(DOTS["near"][0], (WIDTH, HEIGHT)), abs=0.015)
    held = np.divide(DOTS["near"][0], WIDTH)
    user.until(lambda: abs(dots_in(user.picture())[0] - held).max() < 0.01)
    user.sees(last_frame(user.run()))


def test_the_wheel_zooms_the_graph_unless_the_view_has_focus(user):
    def scale():
        return user.js("() => app.canvas.ds.scale")

    user.build("path", path=KEYS, **GENERATE)
    user.sees_the_scene()
    user.part("stage").hover()
    user.page.mouse.wheel(0, 100)
    zoomed = user.until(lambda: scale() < 0.8 and scale())
    user.part("stage").click()
    user.page.mouse.wheel(0, -100)
    expect(user.part("set")).to_have_attribute("aria-pressed", "true")
    user.page.keyboard.press("Enter")
    user.until(lambda: "8: right=0.05 forward=0.015 # end" in user.value("path", "keyframes"))
    assert scale() == zoomed


def test_a_middle_drag_pans_the_graph_and_pastes_nothing(user):
    user.build("path", path=SLIDE)
    user.js("window.pastes = 0; document.addEventListener('paste', () => pastes++, true)")
    user.drag(user.part("stage"), 40, 16, button="middle")
    assert user.js("[...app.canvas.ds.offset, pastes]") == pytest.approx([50, 20, 0], abs=1)


@classic_only
def test_in_a_loop_keys_are_marked_where_they_land_and_a_run_drops_a_pose(user):
    def mark():
        return user.page.locator(".camvig-key[data-frame='8']").evaluate("(key) => key.style.left")

    user.build("path", path=(KEYS[0], {"keyframes": "8: x=0.05", "loop": "ping_pong"}), **GENERATE)
    user.sees_the_scene()
    assert float(mark().rstrip("%")) == pytest.approx(100 * 4 / 48, abs=0.01)
    user.seek(2)
    user.drag(user.part("picture"), 30)
    expect(user.part("frame")).to_have_value("4")  # the same pose, in the keys' own time
    expect(user.part("notice")).to_contain_text("not a key yet")
    expect(user.part("draft")).to_be_visible()
    expect(user.page.locator(".camvig-key")).to_have_count(2)
    user.run()
    expect(user.part("notice")).to_contain_text("the run left it out")
    expect(user.page.locator(".camvig-draft")).to_be_hidden()


@classic_only
def test_a_photo_that_is_replaced_under_its_name_leaves_the_view(user):
    shutil.copy(user.backend.inputs / "dots.png", file := user.backend.inputs / "swapped.png")
    settings = {"duration": 0.125, "long_side": 48, "model": ["model", 0]}
    nodes = {"photo": ("LoadImage", {"image": file.name}), "picker": ("CamViGPickPoint", PHOTO)}
    user.build("path", "picker", path=("CamViGPhotoToVideo", PHOTO | settings), **nodes)
    user.run()
    user.sees_the_scene()
    expect(user.part("report")).to_contain_text("3 frames of 48x32 at 24 fps")
    Image.new("RGB", (32, 64)).save(file)
    expect(user.part("notice")).to_contain_text("Run once")
    expect(user.part("aim")).to_be_disabled()
    picked = user.part("picker").locator(".camvig-picture")
    user.until(lambda: (box := picked.bounding_box())["width"] < 0.6 * box["height"])


@classic_only
def test_a_warning_shows_on_a_node_that_had_no_report(user):
    user.build("title", title=("CamViGOverlay", {"overlay": ["photo", 0]}))
    user.run()
    expect(user.part("warning")).to_contain_text("solid card")


@classic_only
def test_framings_amount_is_reset_when_its_unit_changes(user):
    user.build("path", path=("CamViGFraming", {"amount": 9}))
    user.until(lambda: user.js("widget('path', 'amount').label") == "amount (degrees)")
    user.set("path", preset="sway")
    assert user.value("path", "amount") == 9
    user.set("path", preset="push_in")
    assert user.value("path", "amount") == 0


def test_the_text_box_and_the_picture_have_room_and_grow_with_the_node(user):
    user.build("path", path=KEYS, **GENERATE)
    user.sees_the_scene()
    box = user.page.locator("textarea").locator("visible=true").first
    lines = "(box) => box.clientHeight / (1.2 * parseFloat(getComputedStyle(box).fontSize))"
    before, small = box.evaluate(lines), user.picture()
    user.js("() => { titled('path').setSize([520, titled('path').size[1] + 300]) }")
    user.js("() => app.canvas.setDirty(true, true)")
    user.until(lambda: box.evaluate(lines) > before + 3 and len(user.picture()) > len(small) + 30)
    assert before >= 6 and np.isfinite(dots_in(user.picture())).all()


def test_in_a_subgraph_it_follows_promoted_widgets_which_keep_their_units(user):
    picker = "CamViGPickPoint", SHAPED
    path = "CamViGCameraPath", {"frames": 3, "pivot": ["picker", 0]}
    user.build("path", "picker", path=path, picker=picker, **GENERATE)
    user.js("""() => {
      const inner = new Set(["path", "picker"].map(titled));
      const { subgraph, node } = app.graph.convertToSubgraph(inner);
      node.title = "host";
      for (const name of ["move", "amount"]) {
        const input = titled("path").inputs.find((input) => input.name === name);
        subgraph.addInput(name, input.type).connect(input, titled("path"));
      }
    }""")
    hint = "() => [widget('host', 'amount').label, widget('host', 'amount').options.step2]"
    user.until(lambda: user.js(hint) == ["amount (auto: 8 degrees)", 0.5])
    user.set("host", amount=5)
    user.set("host", move="left")
    user.until(lambda: user.js(hint) == ["amount (auto: 0.1 depths)", 0.01])
    user.set("host", amount=0.07)
    user.js("() => app.canvas.openSubgraph(titled('host').subgraph, titled('host'))")
    expect(user.part("view")).to_contain_text("travel 0.07")
    expect(user.part("picker").locator("[style*='dots.png']")).to_be_visible()
    user.sees_the_scene()
    user.sees(last_frame(user.run()))


def test_what_other_nodes_compute_is_shown_after_a_run_and_stays(user):
    cropped, width = {"photo": ["crop", 0]}, 30 + len(user.backend.history)  # never run before
    nodes = {
        "crop": ("ImageCrop", {"image": ["photo", 0], "width": width, "height": 24}),
        "size": ("GetImageSize", {"image": ["crop", 0]}),
        "picker": ("CamViGPickPoint", cropped),
        "path": ("CamViGCameraPath", cropped | {"frames": ["size", 0], "pivot": ["picker", 0]}),
    }
    user.build("path", "picker", **nodes)
    expect(user.part("view")).to_contain_text("Another node computes frames")
    user.run()
    user.set("path", amount=3)
    expect(user.part("caption")).to_contain_text(f"{width} frames  ·  travel 0.05  ·  turn 3.0°")
    expect(user.part("view")).to_contain_text("Run once, with a node that draws")
    box = user.part("picker").locator("[style*='data:image']").bounding_box()
    assert box["width"] / box["height"] == pytest.approx(width / 24, abs=0.02)
    user.set("crop", width=20)
    expect(user.part("view")).to_contain_text("Run to update")


def test_a_failed_request_is_made_again(user):
    user.backend.failures = 2
    user.build("path", path=("CamViGCameraPath", {"move": "zoom_in"}))
    expect(user.part("caption")).to_contain_text("lens 55° to 45°")
    assert not user.backend.failures


def test_a_saved_path_can_be_chosen_at_once(user):
    prefix = f"camvig/<b>{len(user.backend.history)}"
    save = "CamViGSavePath", {"path": ["path", 0], "filename_prefix": f"{prefix}%date:yyyy%"}
    user.build("save", "load", path=SLIDE, save=save, load=("CamViGImportPath", {}))
    user.js("() => { titled('load').mode = 2 }")
    user.run()
    name = f"{prefix}{date.today().year}_00001_.json [output]"
    expect(user.part("report")).to_have_text(name)
    user.until(lambda: name in user.js("() => widget('load', 'file').options.values"))


def test_verdicts_are_numbered_kept_across_tabs_and_marked_when_stale(user):
    judge = "CamViGFlowEval", {"frames": ["generate", 0], "path": ["path", 0]}
    stale = re.compile(r"Stale: the inputs have changed since this run\.\d of 2 clips obeyed")
    batch = "LoadImage", {"image": "batch.png"}
    user.build("judge", photo=batch, path=SLIDE, judge=judge, **GENERATE)
    user.run()
    expect(user.part("report")).to_contain_text("Clip 2: ")
    expect(user.part("report")).not_to_contain_text("Stale")
    user.set("path", amount=0.05)
    expect(user.part("report")).to_contain_text(stale)
    user.js("""async () => {
      dispatchEvent(new Event("mouseup"));
      const tab = app.extensionManager.workflow.activeWorkflow;
      await app.loadGraphData({ nodes: [], links: [], version: 0.4 });
      await app.loadGraphData(tab.activeState, true, true, tab);
    }""")
    expect(user.part("report")).to_contain_text(stale)
    user.set("path", amount=0.1)
    expect(user.part("report")).not_to_contain_text("Stale")


@classic_only
def test_a_verdict_is_fresh_though_draw_depth_and_the_seed_changed_by_themselves(user):
    judge = "CamViGFlowEval", {"frames": ["generate", 0], "path": ["path", 0]}
    size = "GetImageSize", {"image": ["generate", 5]}
    user.build("judge", path=SLIDE, judge=judge, size=size, **GENERATE)
    user.run()
    assert user.value("generate", "control_after_generate") == "fixed"
    user.set("generate", control_after_generate="randomize", seed=7)
    user.set("path", amount=0.05)
    expect(user.part("report")).to_contain_text("Stale")
    user.set("path", amount=0.1)
    expect(user.part("report")).not_to_contain_text("Stale")


@classic_only
def test_after_a_reload_ten_views_share_a_context_rest_and_free_it(user):
    user.page.add_init_script("""
      const getContext = HTMLCanvasElement.prototype.getContext;
      const draw = WebGL2RenderingContext.prototype.drawElements;
      window.contexts = new Set();
      window.draws = 0;
      WebGL2RenderingContext.prototype.drawElements = function (...given) {
        contexts.add(this);
        draws++;
        draw.apply(this, given);
      };
      HTMLCanvasElement.prototype.getContext = function (kind, options) {
        return window.noWebGL && kind === "webgl2" ? null : getContext.call(this, kind, options);
      };
    """)
    user.build("path", path=SLIDE, **GENERATE)
    user.run()
    user.page.reload()
    user.page.wait_for_function("() => !!window.app?.extensionManager?.workflow.activeWorkflow")
    user.js("() => app.extensionManager.setting.set('Comfy.Minimap.Visible', false)")
    paths = {f"path{number or ''}": SLIDE for number in range(10)}
    user.backend.asked.clear()
    user.build(*paths, **paths, **GENERATE)
    user.js("() => { app.canvas.ds.scale = 0.3; app.canvas.setDirty(true, true) }")
    expect(user.page.locator(".camvig-invented:enabled")).to_have_count(10)
    assert user.backend.asked.count("/camvig/meshes") <= 2  # the restored workflow may ask too
    user.part("play").dispatch_event("click")
    user.js("() => { app.canvas.ds.offset[1] = 9000; app.canvas.setDirty(true, true) }")
    user.page.wait_for_timeout(500)
    activity = user.js("draws"), len(user.backend.asked)
    user.page.wait_for_timeout(500)
    assert (user.js("draws"), len(user.backend.asked)) == activity
    alive = "() => [...contexts].filter((gl) => !gl.isContextLost()).length"
    assert user.js(alive) == 1
    user.js("() => { for (const node of [...app.graph.nodes]) app.graph.remove(node) }")
    user.until(lambda: user.js(alive) == 0)

    user.js("window.noWebGL = true")
    user.build("path", path=SLIDE, **GENERATE)
    expect(user.part("notice")).to_contain_text("no WebGL2")
    assert 0.005 < (user.picture().sum(2) > 0).mean() < 0.3
    user.js("window.noWebGL = false")
    user.sees_the_scene()


@pytest.mark.parametrize("user", ["vue"], indirect=True)
def test_rarely_used_widgets_are_hidden_as_advanced(user):
    user.build("path", path=("CamViGPhotoToVideo", PHOTO))
    node = user.page.locator(".lg-node:has(.camvig-view)")
    expect(node).to_contain_text("duration")
    expect(node).not_to_contain_text("long_side")
