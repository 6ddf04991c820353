"""Procedural scenes, and the moves drawn through them."""

import numpy as np
import pytest
from torch.nn import functional as F

from camvig_core import CamViGError
from camvig_core.camera.projection import camera_flow
from camvig_core.image.raster import pixel_centres
from camvig_trainer.data.paths import random_move
from camvig_trainer.data.render import render_clip
from camvig_trainer.scenes.rendered.furniture import read_furniture
from camvig_trainer.scenes.rendered.library import FURNITURE, load_library
from camvig_trainer.scenes.rendered.props import Props
from camvig_trainer.scenes.rendered.scene import RenderedScene
from camvig_trainer.scenes.rendered.stills import LAYOUTS


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return load_library(tmp_path_factory.mktemp("library") / "plain.safetensors", None)


def clips(library, moving, count=6):
    for seed in range(count):
        scene, rng = RenderedScene(library, seed, moving), np.random.default_rng(seed)
        yield next(filter(None, (render_clip(scene, rng, photo_size=64) for _ in range(40))))


@pytest.mark.parametrize("layout", LAYOUTS.values())
def test_every_layout_is_finite(library, layout):
    things = layout(Props(library, np.random.default_rng(1))).things
    assert all(np.isfinite(thing.corners).all() for thing in things)


@pytest.mark.parametrize("moving", [False, True])
def test_the_flow_says_where_the_pixels_went(library, moving):
    followed, frozen = 0, 0
    for clip in clips(library, moving):
        frames, target = (
            clip.frames.permute(0, 3, 1, 2).float(),
            pixel_centres(64, 64) + clip.flow[2],
        )
        back = F.grid_sample(frames[2:3], 2 * target[None] - 1, align_corners=False)[0]
        inside = (target - 0.5).abs().amax(2) < 0.48
        followed += (back - frames[0]).abs()[:, inside].mean()
        frozen += (frames[2] - frames[0]).abs()[:, inside].mean()
        assert clip.poses is None or not moving
    assert followed < 0.5 * frozen


def test_poses_are_in_units_of_the_median_depth(library):
    posed = [clip for clip in clips(library, False) if clip.poses is not None]
    assert posed
    for clip in posed:
        disparity = F.adaptive_avg_pool2d(clip.nearness[None], 64)[0]
        flow = camera_flow(disparity, clip.poses[::4], clip.focal[::4])
        assert abs(clip.nearness.median() - 1) < 0.05
        assert (flow - clip.flow).abs().median() < 2e-3


def test_moves_go_every_way_alike():
    ends = np.array([random_move(np.random.default_rng(n))[0][-1, :3, 3] for n in range(1500)])
    assert np.allclose((ends > 0.02).mean(0), (ends < -0.02).mean(0), atol=0.04)
    assert ((ends > 0.02).mean(0) > 0.08).all()


@pytest.mark.skipif(not FURNITURE.is_dir(), reason="sweethome3d-furniture is not installed")
def test_furniture_comes_at_its_real_size():
    kind, mesh, _ = next(read_furniture(FURNITURE / "Reallusion.sh3f", {}))
    assert kind == "person"
    assert 1.5 < mesh.size[1] < 1.9
    assert abs(mesh.corners[..., 1].min()) < 0.02


@pytest.mark.parametrize("name", ["library.safetensors", "chairs.sh3f"])
def test_a_damaged_library_is_named(tmp_path, name):
    (tmp_path / name).write_text("half a download")
    with pytest.raises(CamViGError, match=name):
        load_library(tmp_path / "library.safetensors", tmp_path)
