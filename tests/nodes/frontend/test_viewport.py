"""What the viewport shows, and how it follows the graph."""

import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from .user import GENERATE, PHOTO, SHAPED, SLIDE, classic_only, dots_in, last_frame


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
