"""The types of ComfyUI's own 3D nodes: geometry in, and cameras in and out."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath

PHOTO = torch.full((1, 32, 48, 3), 0.5)
"""It is plain, because estimated depth is evened out along a photo's upright edges."""
FLOOR = 1 / torch.linspace(0.1, 0.5, 32)[None, :, None].repeat(1, 1, 48)
SKY = (torch.arange(32) < 8)[None, :, None].expand(1, 32, 48)
MOGE = {
    "depth": FLOOR,
    "mask": ~SKY,
    "intrinsics": torch.tensor([[[0.5, 0, 0.5], [0, 0.75, 0.5], [0, 0, 1]]]),
}
DA3 = {
    "depth": FLOOR,
    "sky": 0.9 * SKY,
    "intrinsics": torch.tensor([[[[252.0, 0, 252], [0, 252, 168], [0, 0, 1]]]]),
}


@pytest.mark.parametrize("geometry", [MOGE, DA3], ids=["moge", "da3"])
def test_geometry_brings_its_distances_sky_and_lens(run, model, geometry):
    shaped = run("Shape", geometry=geometry)
    inputs = {"photo": PHOTO, "shape": shaped.shape}
    sky, far, near = (run("PickPoint", y=y, **inputs).pivot.depth for y in (0.05, 0.5, 0.9))
    assert sky > 5 and far / near == pytest.approx(
        float(FLOOR[0, 16, 0] / FLOOR[0, 28, 0]), rel=0.1
    )
    (path,) = run("Framing", model=model, duration=0.1, **inputs).path
    assert shaped.fov == pytest.approx(90) and path.photo_fov == pytest.approx(90)


def test_a_scene_takes_the_geometrys_lens_and_a_path_with_another_is_warned_of(run, model, path):
    inputs = {"model": model, "photo": PHOTO, "shape": run("Shape", geometry=MOGE).shape}
    assert run("BuildScene", **inputs).scene[0].key_views[0].fov == pytest.approx(90)
    assert "lens is 90" in run("BuildScene", path=path, **inputs).ui["camvig_warnings"][0]


def test_a_depth_map_at_shape_is_the_same_as_one_wired_directly(run):
    depth = {"depth": FLOOR, "metric_depth": True}
    shaped = run("Shape", **depth)
    direct = run("PickPoint", photo=PHOTO, y=0.9, **depth).pivot
    assert run("PickPoint", photo=PHOTO, y=0.9, shape=shaped.shape).pivot == direct
    assert direct.depth < 0.8 and shaped.fov == 55
    with pytest.raises(ValueError, match="given twice"):
        run("PickPoint", photo=PHOTO, shape=shaped.shape, **depth)


@pytest.mark.parametrize("source", ["render", "scaled"])
def test_da3_renders_picture_is_refused_as_a_depth_map(run, source):
    prompt = {
        "render": {"class_type": "DA3Render", "inputs": {}},
        "scaled": {"class_type": "ImageScale", "inputs": {"image": ["render", 0]}},
        "shape": {"class_type": "CamViGShape", "inputs": {"depth": [source, 0]}},
    }
    with pytest.raises(ValueError, match="geometry input"):
        run("Shape", depth=FLOOR, prompt=prompt, node_id="shape")
    prompt["render"]["class_type"] = "MoGeRender"
    assert run("Shape", depth=FLOOR, prompt=prompt, node_id="shape").shape.depth_maps


@given(
    st.sampled_from(["orbit_left", "orbit_up", "roll_cw", "forward", "dolly_zoom"]),
    st.sampled_from([(96, 64), (64, 96)]),
)
def test_cameras_come_back_as_the_same_path(pack, run, move, size):
    path = CameraPath.move(move, frames=3)
    cameras = run("Cameras", path=path, width=size[0], height=size[1]).camera_list
    node = pack.NODE_CLASS_MAPPINGS["CamViGImportPath"]()
    back = node.trace(size[0] / size[1], "", 1, False, 0, 55, "auto", "", cameras=cameras)
    assert torch.allclose(back.poses, path.poses, atol=1e-5)
    assert torch.allclose(back.fov, path.fov, atol=1e-3)


def test_a_path_starts_from_a_camera_and_orbits_its_target(run):
    start = {"position": {"x": 4, "y": 1, "z": 0}, "target": {"x": 0, "y": 1, "z": 0}, "zoom": 1}
    orbit = CameraPath.move("orbit_right", 90, frames=2)
    first, last = run("Cameras", path=orbit, start=start).each_camera
    assert first["position"] == pytest.approx(start["position"], abs=1e-5)
    assert last["position"] == pytest.approx({"x": 0, "y": 1, "z": -4}, abs=1e-5)
    assert last["target"] == pytest.approx(start["target"], abs=1e-5)


def test_one_camera_gives_a_move_from_the_photos_camera_to_it(run):
    camera = {"position": {"x": 0.2, "y": 0.1, "z": 0}, "target": {"x": 0, "y": 0, "z": -1}}
    path = run("ImportPath", file=None, cameras=camera, frames=5).path
    assert len(path) == 5 and path.photo_fov == pytest.approx(55)
    assert path.poses[-1, :3, 3].tolist() == pytest.approx([0.2, -0.1, 0], abs=1e-6)
    ahead = np.array([-0.2, 0.1, 1])
    assert path.poses[-1, :3, 2].tolist() == pytest.approx(ahead / np.linalg.norm(ahead), abs=1e-5)
