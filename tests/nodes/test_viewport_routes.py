"""The server's side of the viewport."""

import json

import numpy as np
import pytest
import torch

from camvig_core.camera.sketch import sketch

MOVE = {"move": "right", "amount": 0, "frames": 5, "fov": 55, "easing": "linear"}


def camera_path(**inputs):
    return {"type": "CamViGCameraPath", "inputs": MOVE | inputs}


@pytest.fixture(scope="module")
def built(run, model, photo):
    """A scene with a second key view."""
    pan = run("CameraPath", **MOVE | {"move": "pan_right", "amount": 40}).path
    built = run("BuildScene", model=model, photo=photo[None, ::10, ::10], path=pan)
    return built.scene[0], built.ui["camvig_scene"][0]


def test_a_chain_with_a_pivot_is_the_path_that_a_run_makes(ask, run):
    first = {"keyframes": "4: up=0.1", "interpolation": "smooth", "fov": 70}
    depth = torch.linspace(1, 4, 8).expand(1, 12, 8)
    shaped = {"photo": torch.zeros(1, 12, 8, 3), "depth": depth, "metric_depth": True}
    # The survey of one run serves a point that is picked later.
    (survey,) = run("PickPoint", **shaped).ui["camvig_survey"]
    pivot = run("PickPoint", x=0.1, **shaped).pivot
    previous = run("Keyframes", **first).path
    ran = run("CameraPath", **MOVE | {"move": "orbit_up"}, previous=previous, pivot=pivot)
    picker = {"type": "CamViGPickPoint", "inputs": {"x": 0.1, "y": 0.5}, "shaped": True}
    described = {
        "previous": {"type": "CamViGKeyframes", "inputs": first},
        "pivot": picker | {"survey": survey},
    }
    wanted = sketch(ran.path, 2 / 3, pivot.in_scene(70)).as_json()
    assert pivot.depth < 0.7
    assert ask("view", node=camera_path(move="orbit_up", **described))["sketch"] == wanted
    assert ask("view", node=camera_path(**ran.ui["camvig_given"][0]))["sketch"] == wanted


def test_wired_poses_are_shown_whatever_the_unused_file_is(ask, run, path):
    poses = run("WanCamera", path=path, width=32, height=16).poses
    (given,) = run("ImportPath", file="gone.chan", poses=poses).ui["camvig_given"]
    answer = ask("view", node={"type": "CamViGImportPath", "inputs": given})
    assert answer["frames"] == len(poses) and "file" in answer["idle"]


def test_a_long_move_is_drawn_from_the_key_view_that_holds_each_frame(ask, built):
    scene, ticket = built
    playback = ask("view", node=camera_path(move="pan_right", amount=40), scene=ticket)["playback"]
    home = playback["homes"][-1]
    assert playback["homes"][0] == 0 and home > 0 and playback["refused"] is None
    # The middle of that key view's picture lies as far left as the camera has turned since.
    turned = np.radians(40) - float(scene.key_views[home].pose[0, 2].asin())
    x, y, _, w = np.reshape(playback["matrices"][-1], (4, 4)).T @ (0.5, 0.5, 1, 1)
    assert (x / w, y) == pytest.approx((-np.tan(turned) / np.tan(np.radians(27.5)), 0), abs=1e-3)
    assert len(json.dumps(ask("meshes", scene=ticket, home=home))) in range(1000, 100_000)


def test_it_tells_where_a_path_leaves_the_scene_and_whether_a_run_would_mend_that(ask, built):
    def view(rebuilt, **inputs):
        return ask("view", node=camera_path(**inputs), scene=built[1], rebuilt=rebuilt)

    left = {"move": "pan_left", "amount": 50}
    first = view(False, **left)["playback"]["refused"]
    assert 0 < first < 4 and f"From frame {first} " in view(False, **left)["warning"]
    assert view(True, **left)["warning"].endswith("Run to build one for it.")
    long = view(False, frames=4001, **left)
    assert len(long["playback"]["matrices"]) == 600
    assert 1000 * (first - 1) < long["playback"]["refused"] <= 1000 * first
    assert f"about frame {long['playback']['refused']} " in long["warning"]


def test_a_video_that_is_too_large_is_refused_in_the_widgets_words(ask, built):
    drawing = {"width": 16384, "height": 16384}
    error = ask("view", node=camera_path(), scene=built[1], drawing=drawing)["error"]
    assert "width and height" in error


def test_the_ticket_cache_is_bounded_and_drops_what_was_used_longest_ago(pack):
    cache = pack.camvig_nodes.tickets.TicketCache(most=3, most_bytes=100)
    tickets = [cache.put(np.zeros(10, np.uint8)) for _ in range(3)]
    cache.get(tickets[0])
    tickets.append(cache.put(np.zeros(10, np.uint8)))
    assert [cache.get(each) is not None for each in tickets] == [True, False, True, True]
    large = cache.put([torch.zeros(20), torch.zeros(20)])
    assert cache.get(large) and all(cache.get(each) is None for each in tickets)


def test_a_scene_that_is_gone_leaves_the_track(ask):
    answer = ask("view", node=camera_path(), scene="gone")
    assert answer["frames"] == 5 and "playback" not in answer
    assert "Run again" in ask("meshes", scene="gone", home=0)["error"]


def test_nonsense_and_endless_chains_get_a_message(pack, ask, built):
    chain = camera_path()
    for _ in range(64):
        chain = camera_path(previous=chain)
    assert "at most 64 nodes" in ask("view", node=chain)["error"]
    for node in None, {"type": "CamViGLoad", "inputs": {}}, camera_path(previous={"ticket": "x"}):
        assert set(ask("view", node=node)) == {"error"}
    assert set(ask("meshes", scene=built[1], home=99)) == {"error"}
    for route in pack.camvig_nodes.viewport.routes.ROUTES.values():
        assert set(route(b"")) == set(route(b"[]")) == {"error"}


def test_the_frames_of_a_whole_chain_are_limited(pack, ask, monkeypatch):
    monkeypatch.setattr(pack.camvig_nodes.viewport.resolver, "MOST_TRACED", 13)
    chain = camera_path(previous=camera_path())
    assert ask("view", node=chain)["frames"] == 9
    assert "too many frames" in ask("view", node=camera_path(previous=chain))["error"]


@pytest.mark.parametrize(
    ("node", "widget", "value"),
    [
        ("CameraPath", "fov", 400),
        ("CameraPath", "frames", 0),
        ("CameraPath", "amount", 9000),
        ("CameraPath", "shake", 99),
        ("CameraPath", "easing", "bounce"),
        ("ImportPath", "file", "gone.chan"),
        ("Framing", "aspect", "wide"),
        ("Framing", "duration", -1),
        ("KenBurns", "end", "0, 0, 1"),
        ("PickPoint", "y", 2),
        ("Shape", "depth_strength", 3),
        ("Load", "checkpoint", "gone.safetensors"),
        ("SavePath", "filename_prefix", "../up"),
        ("SavePath", "height", 0),
        ("RenderScene", "scene_motion", 9),
        ("RenderScene", "width", -4),
        ("WanCamera", "length", -3),
        ("Focus", "blur", 99),
    ],
)
def test_a_bad_value_is_refused_by_its_widgets_name(pack, run, built, path, node, widget, value):
    declared = pack.NODE_CLASS_MAPPINGS[f"CamViG{node}"].INPUT_TYPES()["required"]
    wired = {"path": path, "scene": built[0], "photo": torch.zeros(1, 4, 4, 3)}
    wired = {name: each for name, each in wired.items() if name in declared}
    with pytest.raises(ValueError, match=f"^Check {widget}\\. "):
        run(node, **wired, **{widget: value})


def test_an_odd_side_is_made_even(run, built, path):
    (frames,) = run("RenderScene", scene=built[0], path=path, width=31, height=21).frames
    assert frames.shape == (5, 22, 32, 3)


def keyframes(text, **inputs):
    inputs |= {"keyframes": text, "interpolation": "linear", "fov": 55}
    return {"type": "CamViGKeyframes", "inputs": inputs}


@pytest.mark.parametrize("text", ["", "# to do\n"])
def test_a_key_can_be_set_in_a_text_that_has_none(ask, text):
    assert ask("view", node=keyframes(text))["keys"] == [0]
    answer = ask("view", node=keyframes(text), edit={"frame": 9, "push": [0, 0.2]})
    assert answer["text"].startswith(text) and answer["text"].endswith("0:\n9: backward=0.1")
    assert answer["keys"] == [0]  # until the page stores the text, the pose is no key


@pytest.mark.parametrize("loop", ["off", "ping_pong", "circuit"])
def test_keys_are_marked_where_they_land_in_a_loop(ask, run, loop):
    node = keyframes("20: x=0.1\n48: x=0.03 y=0.1", loop=loop)
    across = run("Keyframes", **node["inputs"]).path.poses[:, 0, 3]
    landed = round(20 * ask("view", node=node)["time_scale"])
    assert landed == (across.diff() < 0).nonzero()[0]


def test_keys_are_posed_in_the_shape_of_a_later_framing(ask, built):
    settings = {"preset": "orbit", "amount": 0, "aspect": "9:16", "duration": 9, "fov": 0}
    framing = {"type": "CamViGFraming", "inputs": settings}
    playback = ask("view", node=keyframes("4: x=0.02"), scene=built[1], framing=framing)["playback"]
    assert playback["aspect"] == pytest.approx(9 / 16, abs=0.03) and len(playback["matrices"]) == 5
    assert playback["photo_widths"] == pytest.approx(9 / 16 / 1.5, abs=0.02)
