import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError, Plan
from camvig_core.camera.branches import branches_of
from camvig_core.camera.compose import chained, looped, ping_pong, shaken, together
from camvig_core.camera.formats import SAVE_FORMATS
from camvig_core.camera.handover import to_cameractrl_poses, wan_camera_embedding
from camvig_core.camera.pivot import pivot_at, seen_along
from camvig_core.scene.survey import Survey

WIDE = Survey.flat(2.0)
AIM = (0.75, 0.4)
PIVOT = torch.tensor([pivot_at(*AIM, WIDE.aspect)])


def reel(move="orbit_left", frames=9):
    return Plan(move=move, aim=AIM, aspect=0.5, centred=True, frames=frames).path_for(WIDE)


def seen(path):
    return seen_along(path, PIVOT, WIDE.aspect)[:, 0].numpy()


@pytest.mark.parametrize(
    ("change", "photo_frame"),
    [
        (lambda path: path.resampled(17), 8),
        (lambda path: path.fitted(2).fitted(0.5), 4),
        (lambda path: path.cut(5), 4),
        (lambda path: path.cut(2), 2),
        (lambda path: ping_pong(path, 16), 4),
        (lambda path: chained(path, CameraPath.move("still", frames=3)), 4),
        (lambda path: together(path, CameraPath.move("still", frames=17)), 8),
    ],
)
@pytest.mark.parametrize("move", ["orbit_left", "zoom_in"])
def test_what_is_made_of_a_reframed_path_shows_the_same_part(change, photo_frame, move):
    path = change(reel(move))
    assert (path.photo_frame, path.photo_fov, path.aspect) == (photo_frame, 55, 0.5)
    assert abs(seen(path) - seen(reel(move))[4]).max() < 2e-3


def test_a_circuit_closes_on_frame_0_and_a_shake_spares_the_photo():
    path = looped(reel(), 60)
    steps = (path.poses - path.poses.roll(1, 0)).norm(dim=(1, 2))
    assert steps.max() < 2 * steps.median() and torch.allclose(path.poses[0], reel().poses[0])
    assert abs(seen(path) - seen(reel())[4]).max() < 2e-3
    swayed = shaken(reel(), 2).poses
    assert torch.allclose(swayed[4], torch.eye(4)) and not swayed[0].allclose(reel().poses[0])


def test_another_lens_keeps_the_crop_where_it_is_in_the_photo():
    path, pivot = reel("still").with_fov(80), torch.tensor([pivot_at(*AIM, 2, 80)])
    assert seen_along(path, pivot, 2)[0, 0].numpy() == pytest.approx([0.5, 0.4], abs=1e-4)


def test_our_file_holds_a_reframing_as_version_2_and_none_as_version_1(tmp_path):
    file, path = tmp_path / "path.json", reel()
    path.save(file)
    again = CameraPath.load(file)
    assert (json.loads(file.read_text())["version"], again.photo_frame) == (2, 4)
    assert np.array_equal(again.shift, path.shift) and again.poses.allclose(path.poses, atol=1e-7)
    assert (again.aspect, again.photo_fov) == (0.5, 55)
    Plan("push_in", aim=AIM).path_for(WIDE).save(file)
    assert json.loads(file.read_text())["version"] == 1 and CameraPath.load(file).photo_frame == 0


@pytest.mark.parametrize(
    "damage", [{"photo_frame": 9}, {"photo_frame": 0.5}, {"aspect": 0}, {"photo_fov": "wide"}]
)
def test_a_damaged_reframing_is_refused(tmp_path, damage):
    reel().save(file := tmp_path / "path.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    with pytest.raises(CamViGError, match=r"path\.json"):
        CameraPath.load(file)


@pytest.mark.parametrize("format", ["cameractrl", "nerfstudio", "chan"])
def test_other_formats_turn_the_camera_and_keep_the_photos(tmp_path, format):
    reel().save(file := tmp_path / f"path{SAVE_FORMATS[format]}", format)
    again = CameraPath.load(file)
    assert (again.photo_frame, again.photo_fov, again.aspect) == (4, 55, 0.5)
    assert not again.shift.any() and again.poses.allclose(reel().unshifted().poses, atol=1e-5)
    assert seen(again) == pytest.approx(seen(reel()), abs=0.005)


def test_wan_gets_cameras_that_start_from_the_first_frame():
    path = reel("forward", 5)
    rays = wan_camera_embedding(path, 3, 5).unflatten(1, (6, 4))[0, :, -1, :, 2, 1]
    assert rays[:, 0].tolist() == pytest.approx([0, 0, 0, 0, 0, 1], abs=1e-5)
    # The aim is in the middle across, so a push towards it goes nowhere sideways.
    x, _, z = np.reshape(to_cameractrl_poses(path, 0.5)[-1][7:], (3, 4))[:, 3]
    assert abs(x) < 1e-5 and z < -0.15


@given(st.sampled_from(["right", "zoom_out", "dolly_zoom", "orbit_up"]), st.integers(3, 30))
def test_the_models_moves_start_at_the_whole_photo_and_reach_both_ends(move, frames):
    path = reel(move, frames)
    branches = branches_of(path, WIDE.aspect)
    assert sorted(branch.end for branch in branches) == [0, 1]
    for branch in branches:
        assert branch.path.reframing is None and branch.path.fov[0] == pytest.approx(55)
        assert branch.path.poses[-1].allclose(path.poses[-int(branch.end)], atol=1e-6)


def test_a_circle_round_the_photo_is_led_into():
    path = Plan("circle", aim=AIM).path_for(WIDE)
    (branch,) = branches_of(path, WIDE.aspect)
    steps = branch.path.poses[:, :3, 3].diff(dim=0).norm(dim=1)
    assert steps.max() < 2 * steps.median() and branch.path.poses[-1].allclose(path.poses[-1])
