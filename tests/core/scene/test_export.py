"""Exports, read back by other code and seen from a moved camera, against the renderer's frames."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from camvig_core import CameraPath, CamViGError, Finish
from camvig_core.camera.compose import together
from camvig_core.camera.pinhole import Cameras
from camvig_core.image.raster import centres, sample
from camvig_core.scene.export.mesh import MATTE, SOLID, Mesh
from camvig_core.scene.export.surfaces import FARTHEST, Surface
from camvig_trainer.scenes.splats.gaussians import read_gaussians
from camvig_trainer.scenes.splats.raster import render_splats

SIDE = 96


@pytest.fixture
def scene(studio, texture):
    """A red block, off the centre, before sky and a green ground."""
    photo, rows = 0.6 * texture(SIDE, SIDE, 3), torch.arange(SIDE)[:, None].expand(-1, SIDE)
    depth = torch.where(rows > 20, 120 / (rows - 20), torch.inf)
    photo[21:, :, 1] += 0.4
    photo[10:50, 20:50], depth[10:50, 20:50] = photo[10:50, 20:50] / 2 + 0.7 * studio.RED, 1.2
    return studio.scene(photo, depth=depth)


def traced(file, pose, lens, shape):
    """(H, W, 3) of a glb, from a camera in our axes."""
    # Slightly off the pixels' centres, since a ray along an edge may miss both of its triangles.
    rays = np.dstack([*centres(shape).numpy() + 1e-5, np.ones(shape)]).reshape(-1, 3)
    rays = rays @ np.linalg.inv(lens).T @ pose[:3, :3].T * (1, -1, -1)
    eyes, hits = np.tile(pose[:3, 3] * (1, -1, -1), (len(rays), 1)), []
    for mesh in trimesh.load(file, process=False).geometry.values():
        points, ray, face = mesh.ray.intersects_location(eyes, rays, multiple_hits=False)
        weights = trimesh.triangles.points_to_barycentric(mesh.triangles[face], points)
        u, v = (mesh.visual.uv[mesh.faces[face]] * weights[..., None]).sum(1).T
        texture = torch.tensor(np.array(mesh.visual.material.baseColorTexture.convert("RGBA")))
        hits.append(np.zeros((len(rays), 5)))
        hits[-1][ray, :4] = sample(texture / 255, torch.tensor(np.stack([u, 1 - v])).float())
        hits[-1][ray, 4] = points[:, 2]
    hits, picture = np.stack(hits), np.full((len(rays), 3), (1.0, 0, 1))
    for hit in np.take_along_axis(hits, hits[..., 4:].argsort(0), 0):
        picture += (hit[:, :3] - picture) * hit[:, 3:4]
    return picture.reshape(*shape, 3)


def psnr(a, b):
    return -10 * np.log10(np.square(np.asarray(a) - np.asarray(b)).mean())


@pytest.mark.parametrize("move", ["right", "orbit_up"])
def test_both_look_like_the_renderers_frames(scene, studio, tmp_path, move):
    path = studio.move(move)
    frames, cameras = scene.render(path, Finish()).frames, Cameras.along(path, 1)
    assert psnr(*frames) < 20
    scene.export(tmp_path / "a.glb")
    scene.export(tmp_path / "a.PLY")
    splats = read_gaussians(tmp_path / "a.PLY")
    for frame, pose in zip(frames, cameras.poses, strict=True):
        assert psnr(traced(tmp_path / "a.glb", pose, cameras.lenses[0], (SIDE, SIDE)), frame) > 30
        seen = render_splats(splats, 0.01, pose, cameras.focal[0], SIDE)
        assert psnr(seen.rgb, frame) > 24
    assert splats.means[:, 2].max() == pytest.approx(FARTHEST, rel=0.02)


@pytest.mark.parametrize("height, width", [(30, 60), (1, 1)])
def test_both_carry_the_camera(studio, texture, tmp_path, height, width):
    scene = studio.scene(texture(height, width))
    scene.export(tmp_path / "a.glb")
    scene.export(tmp_path / "a.ply")
    data = (tmp_path / "a.glb").read_bytes()
    head = json.loads(data[20 : 20 + int.from_bytes(data[12:16], "little")])
    lens = head["cameras"][0]["perspective"]
    assert lens["aspectRatio"] == width / height
    assert np.tan(lens["yfov"] / 2) == pytest.approx(height / width / 2)
    assert all("KHR_materials_unlit" in each["extensions"] for each in head["materials"])
    comments = f"camera_fov {studio.FOV:g}\ncomment camera_size {width} {height}\n"
    assert comments.encode() in (tmp_path / "a.ply").read_bytes()


@given(st.integers(1, 60), st.integers(1, 60), st.integers(0, 99))
def test_an_opaque_surface_is_covered_once_and_faces_the_camera(height, width, seed):
    disparity = np.random.default_rng(seed).uniform(1, 1.006, (height, width)).astype("f4")
    box, white = np.array([[-1.0, -1], [1, 1]]), np.full((height, width, 3), 255, np.uint8)
    mesh = Mesh.of(Surface(white, white[..., 0], None, box, disparity, box))
    a, b, c = mesh.places[mesh.triangles].transpose(1, 2, 0)
    areas = ((b - a)[1] * (c - a)[0] - (b - a)[0] * (c - a)[1]) / 2
    assert (mesh.kinds == SOLID).all() and (areas > 0).all()
    assert areas.sum() == pytest.approx(np.ptp(mesh.places, axis=0).prod())
    assert (mesh.places.min(0) <= 0).all() and (mesh.places.max(0) >= 1).all()


def test_no_triangle_bridges_a_tear():
    disparity, alpha = np.ones((90, 90), "f4"), np.full((90, 90), 255, np.uint8)
    radius = np.hypot(*np.indices((90, 90)) - 45)
    disparity[radius < 25], alpha[abs(radius - 25) < 2] = 2, 0
    box = np.array([[-1.0, -1], [1, 1]])
    mesh = Mesh.of(Surface(np.dstack([alpha] * 3), alpha, None, box, disparity, box))
    depths = mesh.points[mesh.triangles[np.isin(mesh.kinds, (MATTE, SOLID))], 2]
    assert set(depths.ravel()) == {0.5, 1} and not np.ptp(depths, axis=1).any()


def test_what_cannot_be_exported_is_told(scene, tmp_path):
    with pytest.raises(CamViGError, match=r"\.glb or \.ply"):
        scene.export(tmp_path / "a.obj")
    with pytest.warns(UserWarning, match="long move"):
        replace(scene, key_views=scene.key_views * 2).export(tmp_path / "a.glb")
    with pytest.raises(CamViGError, match="Cannot write"):
        scene.export(tmp_path / "a.glb" / "b.glb")


def test_a_glb_carries_a_path_as_an_animated_camera(studio, texture, tmp_path):
    path = CameraPath.move("dolly_zoom", frames=4, fov=70, pivot=(0.2, 0.1, 1))
    path = together(path, CameraPath.move("pan_right", 10, frames=4))
    studio.scene(texture(16, 32)).export(tmp_path / "a.glb", path, fps=6)
    data = (tmp_path / "a.glb").read_bytes()
    end = 20 + int.from_bytes(data[12:16], "little")
    head, buffer = json.loads(data[20:end]), data[end + 8 :]

    def values(accessor):
        view = head["bufferViews"][head["accessors"][accessor]["bufferView"]]
        return np.frombuffer(buffer, "<f4", view["byteLength"] // 4, view["byteOffset"])

    (animation,) = head["animations"]
    places, turns, lenses = (values(sampler["output"]) for sampler in animation["samplers"])
    assert values(animation["samplers"][0]["input"]) == pytest.approx(np.arange(4) / 6)
    assert places.reshape(4, 3) * (1, -1, -1) == pytest.approx(path.arrays()[0][:, :3, 3], abs=1e-6)
    ahead = Rotation.from_quat(turns.reshape(4, 4)).apply((0, 0, -1)) * (1, -1, -1)
    assert ahead == pytest.approx(path.arrays()[0][:, :3, 2], abs=1e-6)
    assert 2 * np.tan(lenses / 2) == pytest.approx(np.tan(np.radians(path.fov.numpy()) / 2))
    assert head["cameras"][0]["perspective"]["yfov"] == pytest.approx(lenses[0])
    assert trimesh.load(tmp_path / "a.glb").geometry
