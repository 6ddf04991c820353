"""The templates and our widgets in ComfyUI's real frontend, served without ComfyUI."""

import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from camvig_core import CameraPath
from camvig_core.camera.sketch import sketch

WORKFLOWS = Path(__file__).parents[3] / "workflows"
SAVED = Path(__file__).with_name("saved")
"""Templates as release 0.3.0 shipped them, which users have saved copies of."""
READABLE = 1850, 1050
"""ComfyUI fits a template to three quarters of the window: so, at 64% or more in 1600x900."""


def load(page, name, folder=WORKFLOWS):
    workflow = json.loads((folder / f"{name}.json").read_bytes())
    page.evaluate("async (workflow) => { await app.loadGraphData(workflow) }", workflow)


def prompt(page):
    return page.evaluate("async () => (await app.graphToPrompt()).output")


def essentials(prompt):
    """Each node's type and inputs, less the state that a 3D preview keeps for itself."""
    return {
        key: (node["class_type"], node["inputs"] | {"viewport_state": None})
        for key, node in prompt.items()
    }


def change(page, kind, **values):
    script = """([kind, values]) => {
      const node = app.graph.nodes.find((node) => node.type === kind);
      for (const widget of node.widgets.filter((widget) => widget.name in values)) {
        widget.value = values[widget.name];
        widget.callback?.(widget.value);
      }
    }"""
    page.evaluate(script, [kind, values])


def view(page):
    return page.locator(".camvig-view").locator("visible=true").first


def drawing(page):
    return view(page).locator("canvas").evaluate("(canvas) => canvas.toDataURL()")


def orange_centre(page):
    """Where the path's end is drawn, from the canvas's middle, right and down."""
    return view(page).locator("canvas").evaluate("""(canvas) => {
      const { data, width, height } = canvas.getContext("2d").getImageData(
        0, 0, canvas.width, canvas.height);
      let x = 0, y = 0, count = 0;
      for (let at = 0; at < data.length; at += 4) {
        if (data[at] < 250 || data[at + 2] > 90 || data[at + 3] < 255) continue;
        x += (at / 4) % width; y += at / 4 / width; count++;
      }
      return [x / count / width - 0.5, y / count / height - 0.5];
    }""")  # fmt: skip


@pytest.mark.parametrize("name", [file.stem for file in sorted(WORKFLOWS.glob("*.json"))])
def test_a_template_gives_its_api_prompt_and_opens_readable_with_a_view(page, name):
    load(page, name)
    saved = json.loads((WORKFLOWS / "api" / f"{name}.json").read_bytes())
    assert essentials(prompt(page)) == essentials(saved)
    if name not in ("seven_directions", "living_photo"):  # path nodes collapsed, or none
        expect(view(page)).to_contain_text("frames  ·  ")
    script = "() => app.graph.nodes.map((node) => (node.updateArea(), [...node.boundingRect]))"
    corners, sizes = np.hsplit(np.array(page.evaluate(script)), 2)
    ends = corners + sizes
    assert ((corners[:, None] < ends) & (corners < ends[:, None])).all(2).sum() == len(corners)
    assert (ends.max(0) - corners.min(0) <= READABLE).all()


@pytest.mark.parametrize(("kind", "rate"), [("CameraPath", 29.97), ("SavePath", 23.976)])
def test_a_typed_frame_rate_keeps_its_decimals_and_the_arrows_step_by_one(page, kind, rate):
    load(page, "imported_path" if kind == "SavePath" else "main_graph")
    change(page, kind := f"CamViG{kind}", fps=rate)
    sent = next(node["inputs"] for node in prompt(page).values() if node["class_type"] == kind)
    assert sent["fps"] == rate
    script = """(kind) => app.graph.nodes.find((node) => node.type === kind).widgets
      .find((widget) => widget.name === "fps").options.step2"""
    assert page.evaluate(script, kind) == 1


def test_the_view_follows_the_widgets(page):
    load(page, "own_depth", SAVED)
    for move, side in ("right", 1), ("left", -1):
        change(page, "CamViGCameraPath", move=move, amount=0.3, frames=20 + side, loop="off")
        caption = sketch(CameraPath.move(move, 0.3, 20 + side)).caption
        expect(view(page)).to_contain_text(caption)
        assert all(side * offset > 0.05 for offset in orange_centre(page))
    change(page, "CamViGCameraPath", amount=1000)
    expect(view(page)).to_contain_text("must be between")
    change(page, "CamViGCameraPath", move="pan_left")  # another unit, so the amount is reset
    expect(view(page)).to_contain_text("turn 8.0°")


def test_dragging_turns_the_view_and_not_the_node(page):
    load(page, "own_depth", SAVED)
    expect(view(page)).to_contain_text("travel")
    places = "() => JSON.stringify([app.graph.nodes.map((node) => node.pos), app.canvas.ds.offset])"
    before, picture = page.evaluate(places), drawing(page)
    corner, middle = {"x": 20, "y": 50}, {"x": 120, "y": 80}
    view(page).drag_to(view(page), source_position=corner, target_position=middle)
    assert drawing(page) != picture and page.evaluate(places) == before


def test_the_view_follows_links_upstream(page):
    load(page, "own_depth", SAVED)
    page.evaluate("""() => {
      const last = app.graph.nodes.find((node) => node.type === "CamViGCameraPath");
      const [keys, length] = ["CamViGKeyframes", "PrimitiveInt"].map((kind) => {
        const node = LiteGraph.createNode(kind);
        app.graph.add(node);
        node.collapse();
        return node;
      });
      keys.connect(0, last, last.findInputSlot("previous"));
      length.connect(0, last, last.findInputSlot("frames"));
    }""")
    change(page, "PrimitiveInt", value=5)
    change(page, "CamViGKeyframes", keyframes="10: x=0.1")
    expect(view(page)).to_contain_text("15 frames")
    page.evaluate("() => { app.graph.nodes.find((n) => n.type === 'CamViGKeyframes').mode = 4 }")
    expect(view(page)).not_to_contain_text("15 frames")
    expect(view(page)).to_contain_text("5 frames")


def test_widgets_without_effect_are_disabled_and_still_sent(page):
    def expect_disabled(kind, names):
        script = """([kind, names]) => app.graph.nodes.find((node) => node.type === kind).widgets
          .filter((widget) => widget.disabled).map((widget) => widget.name).join(" ") === names"""
        page.wait_for_function(script, arg=[kind, names], polling=200)

    load(page, "imported_path", SAVED)
    expect_disabled("CamViGImportPath", "fov camera shake_seed")
    expect_disabled("CamViGSavePath", "fps rotation_order")
    page.evaluate("() => { app.graph.add(LiteGraph.createNode('CamViGCameraPath')) }")
    expect_disabled("CamViGCameraPath", "join shake_seed")
    page.evaluate("""() => {
      const [first, next] = ["CamViGImportPath", "CamViGCameraPath"].map(
        (kind) => app.graph.nodes.find((node) => node.type === kind));
      first.connect(0, next, next.findInputSlot("previous"));
    }""")
    change(page, "CamViGCameraPath", shake=1)
    expect_disabled("CamViGCameraPath", "fov fps")
    assert prompt(page)["4"]["inputs"]["fov"] == 55


def test_an_import_saved_without_last_frame_keeps_its_whole_path(page):
    workflow = json.loads((SAVED / "imported_path.json").read_bytes())
    node = next(node for node in workflow["nodes"] if node["type"] == "CamViGImportPath")
    node["widgets_values"] = ["camvig_swoop.chan", 1, True, 0, 55, "ZXY", "", "off", 0, 0]
    page.evaluate("async (workflow) => { await app.loadGraphData(workflow) }", workflow)
    assert prompt(page)["4"]["inputs"]["last_frame"] == 0
    expect(view(page)).to_contain_text("49 frames")
    change(page, "CamViGImportPath", last_frame=6)
    expect(view(page)).to_contain_text("7 frames")


def test_depth_and_sampling_widgets_are_disabled_without_their_input(page):
    script = """([kind, names]) => app.graph.nodes.findLast((node) => node.type === kind).widgets
      .filter((widget) => widget.disabled).map((widget) => widget.name).join(" ") === names"""
    load(page, "own_depth", SAVED)
    change(page, "CamViGGenerate", metric_depth=True)
    page.wait_for_function(script, arg=["CamViGGenerate", "near"], polling=200)
    for kind, names in {
        "CamViGGenerate": "guidance metric_depth near",
        "CamViGPickPoint": "metric_depth near",
        "CamViGNativeClip": "guidance",
        "CamViGBuildScene": "guidance metric_depth near",
    }.items():
        page.evaluate("(kind) => { app.graph.add(LiteGraph.createNode(kind)) }", kind)
        page.wait_for_function(script, arg=[kind, names], polling=200)


def test_a_workflow_saved_without_near_has_chosen_bright_and_a_new_node_has_not(page):
    old = (SAVED / "orbit_loop.json").read_text(encoding="utf-8").replace(', "not chosen"', "")
    page.evaluate("async (workflow) => { await app.loadGraphData(workflow) }", json.loads(old))
    page.evaluate("() => { app.graph.add(LiteGraph.createNode('CamViGGenerate')) }")
    ends = [node["inputs"]["near"] for node in prompt(page).values() if "near" in node["inputs"]]
    assert ends == ["bright", "bright", "not chosen"]


def test_a_generate_with_the_older_sockets_keeps_a_link_to_a_widget(page):
    """Sockets come before widgets, so a new socket moves the slot that such a link was saved in."""
    workflow = json.loads((SAVED / "own_depth.json").read_bytes())
    inputs = next(node for node in workflow["nodes"] if node["id"] == 6)["inputs"]
    inputs.append({"name": "width", "type": "INT", "widget": {"name": "width"}, "link": 8})
    number = {"id": 9, "type": "PrimitiveInt", "pos": [0, 0], "size": [200, 80], "mode": 0}
    outputs = [{"name": "INT", "type": "INT", "links": [8]}]
    workflow["nodes"].append(
        number | {"flags": {}, "order": 8, "properties": {}, "outputs": outputs}
    )
    workflow["links"].append([8, 9, 0, 6, 4, "INT"])
    workflow |= {"last_node_id": 9, "last_link_id": 8}
    page.evaluate("async (workflow) => { await app.loadGraphData(workflow) }", workflow)
    linked = prompt(page)["6"]["inputs"]
    load(page, "own_depth", SAVED)
    assert linked == prompt(page)["6"]["inputs"] | {"width": ["9", 0]}
    assert linked["depth"] == ["4", 0] and linked["temperature"] == 0.25


def test_a_click_on_the_photo_picks_the_pivot(page):
    load(page, "orbit_loop")
    picture = page.locator(".camvig-picker > div[style*='camvig_coffee.jpg']")
    picture.hover()
    box = picture.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 4, box["y"] + box["height"] * 3 / 4)
    picked = next(node["inputs"] for node in prompt(page).values() if "x" in node["inputs"])
    assert box["width"] / box["height"] == pytest.approx(1.5, abs=0.02)
    assert (picked["x"], picked["y"]) == pytest.approx((0.25, 0.75), abs=0.01)


def test_the_simplest_template_is_listed_first(page):
    names = page.evaluate("async () => (await app.api.getWorkflowTemplates())['ComfyUI-CamViG']")
    assert names[0] == "first_video" and len(names) == len(list(WORKFLOWS.glob("*.json")))


@pytest.mark.parametrize(
    ("words", "found"),
    [("parallax", "Generate"), ("3D photo", "Generate"), ("dolly", "Path"), ("Ken Burns", "Burns")],
)
def test_a_search_finds_our_nodes(page, words, found):
    script = """(words) => document.querySelector("#vue-app").__vue_app__.config.globalProperties
      .$pinia._s.get("nodeDef").nodeSearchService.searchNode(words).map((node) => node.name)"""
    assert page.evaluate(script, words)[0].endswith(found)


def test_each_of_the_seven_verdicts_is_on_a_clip_that_is_shown():
    nodes = json.loads((WORKFLOWS / "api" / "seven_directions.json").read_bytes()).values()
    shown, judged = (
        [node["inputs"][name] for node in nodes if node["class_type"] == kind]
        for kind, name in (("CreateVideo", "images"), ("CamViGFlowEval", "frames"))
    )
    assert shown == judged and len(shown) == 7
