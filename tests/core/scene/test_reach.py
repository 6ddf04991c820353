import math

import pytest
import torch

from camvig_core import CameraPath, CamViGError, DepthMap, Finish
from camvig_core.camera.moves import MOVES
from camvig_core.scene.reach import refuse_circling


@pytest.mark.parametrize("shape", [(36, 64), (64, 36)])
def test_a_scene_with_no_path_serves_every_named_move(studio, texture, shape):
    scene = studio.scene(texture(*shape), depth=1 / torch.linspace(0, 3, 30).expand(30, 30).T ** 2)
    for name in MOVES:
        assert len(scene.shoot(CameraPath.move(name, frames=5))) == 5


def test_a_path_beyond_reach_is_refused_until_the_scene_is_built_with_it(studio, texture):
    photo, path = texture(40, 60), studio.move("pan_left", 19, frames=20)
    with pytest.raises(CamViGError, match=r"From frame 1\d .* Build the scene .* with this path"):
        studio.scene(photo).render(path)
    assert len(studio.scene(photo, path).render(path).frames) == 20


@pytest.mark.parametrize("name", ["right", "backward", "roll_cw", "orbit_down", "forward"])
def test_crop_zooms_in_just_enough(studio, texture, name):
    path = studio.move(name, frames=5)
    assert studio.film(texture(60, 80), path, crop=True)[1].mean() < 0.001
    if name in ("right", "forward"):
        frames, _ = studio.film(studio.dot(60, 80, 60, 30), path, crop=True)
        zoom = (studio.centroid(frames[0, ..., 0])[0] - 40) / 20
        assert zoom == pytest.approx(1.25 if name == "right" else 1, abs=0.02)


def test_a_near_object_is_kept_clear_of_the_camera(studio):
    photo, depth = studio.square()
    frames, _ = studio.film(photo, studio.move("forward", 0.3, frames=6), depth)
    assert (frames[:, 50, 50] == studio.RED).all()


def test_impossible_requests_are_refused_before_a_later_clip(studio, texture):
    photo = texture(20, 20)
    with pytest.raises(CamViGError, match=r"into or behind the scene.* drawn is 4,"):
        studio.scene(photo, studio.move("forward", 2, frames=11))
    with pytest.raises(CamViGError, match="generated clips"):
        studio.scene(photo, studio.move("right", 50))
    with pytest.raises(CamViGError, match="turn `crop` off"):
        studio.scene(photo, studio.move("pan_left", 25), crop=True)
    assert not studio.prompts


@pytest.mark.parametrize("name", ["orbit_left", "orbit_up"])
def test_circling_is_refused_with_the_last_frame_that_can_be_drawn(name):
    path = CameraPath.move(name, 360, frames=73)
    with pytest.raises(CamViGError, match=r"drawn is 9,.* `last_frame`"):
        refuse_circling(path, 1.5)
    refuse_circling(path.cut(9), 1.5)


@pytest.mark.parametrize(("name", "amount"), [("pan_left", 720), ("right", 9), ("backward", 5)])
@pytest.mark.parametrize("fov", [20, 55, 150])
def test_long_pans_and_slides_are_not_circling(name, amount, fov):
    refuse_circling(CameraPath.move(name, amount, 200, fov), 1.5)


def test_a_scene_keeps_the_shape_that_it_was_built_with(studio, texture):
    depth, path = studio.square()[1], studio.move("left", 0.01)
    scene = studio.scene(texture(30, 30), depth=depth, depth_strength=0.5)
    same = Finish(depth=DepthMap(depth.clone(), metric=True), depth_strength=0.5)
    assert torch.equal(scene.render(path, same).frames, scene.render(path).frames)
    for other in (DepthMap(depth), DepthMap(depth + 1, metric=True)):
        with pytest.raises(CamViGError, match="built with another depth:"):
            scene.render(path, Finish(depth=other))
    with pytest.raises(CamViGError, match="another depth strength"):
        scene.render(path, Finish(depth_strength=2))


@pytest.mark.parametrize(
    "settings",
    [
        {"size": (0, 4)},
        {"size": (2.5, 4)},
        {"size": (9000, 9000)},
        {"scene_motion": math.nan},
        {"motion_mask": 255 * torch.eye(4)},
        {"depth_strength": 2.1},
        {"subject_mask": torch.zeros(4, 4)},
        {"subject_mask": 255 * torch.eye(4)},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(CamViGError):
        Finish(**settings)
