"""Setting keys, aiming, and sharing the mouse with the graph in the viewport."""

import numpy as np
import pytest
from playwright.sync_api import expect

from .user import DOTS, GENERATE, HEIGHT, KEYS, SLIDE, WIDTH, classic_only, dots_in, last_frame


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
