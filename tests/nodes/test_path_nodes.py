import math

import pytest
import torch

from camvig_core import CameraPath


@pytest.fixture
def base(comfy):
    return comfy.folder_paths.base


def test_every_move_works_with_the_default_amount(pack, run):
    node = pack.NODE_CLASS_MAPPINGS["CamViGCameraPath"]
    for move in node.INPUT_TYPES()["required"]["move"][0]:
        path = node().trace(1.5, move, 0, 5, 55, "linear")
        moved = (path.poses[-1] - path.poses[0]).abs().max() + (path.fov[-1] - path.fov[0]).abs()
        assert (moved > 0.05) == (move != "still")


def test_moves_chain_or_run_together(run):
    pan = run("CameraPath", move="pan_right", amount=90, frames=5).path
    chained = run("CameraPath", move="forward", amount=1, frames=5, previous=pan)
    assert len(chained.path) == 9 and chained.preview.shape == (1, 540, 960, 3)
    assert chained.path.poses[-1, :3, 3].tolist() == pytest.approx([1, 0, 0], abs=1e-5)
    both = run("CameraPath", move="zoom_in", frames=5, previous=pan, join="together").path
    assert len(both) == 5 and both.fov[-1] < 50 and both.poses[-1, 0, 2] == pytest.approx(1)


def test_loop_and_shake_keep_the_length(run):
    plain, shaken = (
        run("Keyframes", keyframes="8: x=1", loop="ping_pong", shake=shake).path for shake in (0, 1)
    )
    assert len(plain) == len(shaken) == 9
    assert plain.poses[4, 0, 3] == pytest.approx(1) and plain.poses[-1, 0, 3] < 0.3
    assert not torch.allclose(plain.poses, shaken.poses, atol=1e-3)


@pytest.mark.parametrize("node", ["CameraPath", "Keyframes"])
def test_an_orbit_holds_the_picked_point_at_its_own_depth(run, node):
    depth = torch.ones(1, 32, 32, 3)
    depth[:, :, :8] = 0.25
    portrait = torch.zeros(1, 60, 40, 3)
    pivot = run("PickPoint", photo=portrait, x=0.1, y=0.8, depth=depth, metric_depth=True).pivot
    move = {"amount": 30} if node == "CameraPath" else {"keyframes": "9: orbit_left=30"}
    path = run(node, pivot=pivot, fov=90, **move).path
    point = torch.tensor([-0.8 / 4, 0.9 / 4, 1 / 4, 1])
    seen = torch.linalg.inv(path.poses) @ point
    assert path.poses[-1, 0, 3].abs() > 0.05
    assert torch.allclose(seen, point, atol=1e-3)


@pytest.mark.parametrize("format", ["camvig", "cameractrl", "nerfstudio", "chan"])
def test_a_saved_path_imports_again(pack, run, format):
    path = run("CameraPath", move="right", amount=0.05, frames=7).path
    name = run("SavePath", path=path, format=format).ui["text"][0]
    assert name in pack.NODE_CLASS_MAPPINGS["CamViGImportPath"].INPUT_TYPES()["required"]["file"][0]
    back = run("ImportPath", file=name).path
    assert torch.allclose(back.poses, path.poses, atol=1e-5)
    assert torch.allclose(back.fov, path.fov, atol=1e-3)


def test_an_import_is_fitted_scaled_and_resampled(run, base):
    (base / "input" / "far.chan").write_text("1 0 0 0 0 0 0\n2 50 0 0 0 0 0")
    path = run("ImportPath", file="far.chan", strength=2, frames=3).path
    assert path.poses[:, 0, 3].tolist() == pytest.approx([0, 0.15, 0.3])


def test_a_cut_import_is_the_start_of_the_whole_one(run):
    settings = {"file": "camvig_swoop.chan", "rotation_order": "ZXY", "frames": 20, "shake": 1}
    whole, cut = (run("ImportPath", last_frame=last, **settings).path for last in (0, 7))
    assert len(whole) == 20 and torch.allclose(cut.poses, whole.poses[:8], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "text", "idle"),
    [
        ("slide.chan", "1 0 0 0 0 0 0\n2 1 0 0 0 0 0", "camera"),
        ("pan.chan", "1 0 0 0 0 0 0 40\n2 0 0 0 0 9 0 40", "camera fit fov strength"),
        (
            "ctrl.json",
            "[[1,0,0,0,0,1,0,0,0,0,1,0], [1,0,0,1,0,1,0,0,0,0,1,0]]",
            "camera rotation_order",
        ),
    ],
)
def test_the_viewport_names_the_widgets_that_a_file_leaves_idle(ask, base, name, text, idle):
    (base / "input" / name).write_text(text)
    inputs = {"strength": 1, "fit": True, "frames": 0, "fov": 55, "rotation_order": "auto"}
    request = {"type": "CamViGImportPath", "inputs": inputs | {"file": name, "camera": ""}}
    assert ask("view", node=request)["idle"] == idle.split()


@pytest.mark.parametrize(("photo_width", "fx"), [(64, 1), (16, 0.5)])
def test_wans_lens_is_that_of_its_cropped_start_image(run, photo_width, fx):
    path, photo = CameraPath.move("still", frames=1, fov=90), torch.zeros(1, 32, photo_width, 3)
    wan = run("WanCamera", path=path, width=16, height=16, photo=photo)
    x, _, z = wan.camera_embedding[0, 12::4, 0, 0, 0]
    assert x / z == pytest.approx(-7.5 / 16 / fx) and wan.poses[0][2] == pytest.approx(fx)


def test_flow_eval_takes_a_photo_for_what_the_video_was_cropped_from(run):
    noise = torch.rand(1, 3, 20, 16, generator=torch.Generator().manual_seed(0))
    wall = torch.nn.functional.interpolate(noise, scale_factor=8, mode="bicubic").clamp(0, 1)
    frames = torch.cat([wall[..., shift : shift + 80] for shift in (0, 6, 12)]).movedim(1, 3)
    path = CameraPath.move("right", 0.075, frames=3, fov=90)  # 12 of the photo's 320 pixels
    found = run("FlowEval", frames=frames, path=path, photo=torch.zeros(1, 160, 320, 3))
    assert found.obeyed and found.speed == pytest.approx(1, abs=0.05)
    assert "enlarged" not in found.report


def test_wan_outputs_agree_and_their_poses_come_back(run):
    path = run("CameraPath", move="right", amount=0.1, frames=6).path
    wan = run("WanCamera", path=path, width=32, height=16, travel_scale=3)
    assert wan.camera_embedding.shape == (1, 24, 3, 16, 32) and wan.length == len(wan.poses) == 9
    back = run("ImportPath", file=None, poses=wan.poses, fit=False).path
    assert back.poses[-1, 0, 3] == pytest.approx(0.3)


def test_an_edited_file_is_read_again(pack, base):
    changed = pack.NODE_CLASS_MAPPINGS["CamViGImportPath"].IS_CHANGED
    (file := base / "input" / "edited.txt").write_text("one")
    before = changed(file="edited.txt")
    assert changed(file="edited.txt") == before
    file.write_text("another")
    assert changed(file="edited.txt") != before
    assert math.isnan(changed(file=None))


def test_file_widgets_stay_inside_comfyuis_folders(run, base):
    path = CameraPath.move("right")
    path.save(base / "private.json")
    for folder in "input", "output":
        (base / folder / "link").symlink_to(base)
    names = ["../private.json", "..\\private.json", str(base / "private.json"), "link/private.json"]
    for name in [*names, "a/../../private.json", "C:private.json", "a\0.json"]:
        for mark in "", " [input]", " [output]":
            with pytest.raises(ValueError, match="outside ComfyUI's"):
                run("ImportPath", file=name + mark)
        with pytest.raises(ValueError, match="outside ComfyUI's"):
            run("SavePath", path=path, filename_prefix=name)
        with pytest.raises(ValueError, match="no checkpoint"):
            run("Load", checkpoint=name)
    with pytest.raises(ValueError, match="outside ComfyUI's"):
        run("SavePath", path=path, filename_prefix="link/")
    for folder in "input", "output":
        (base / folder / "link").unlink()
