import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from torch.testing import assert_close

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.moves import EASINGS, MOVES
from camvig_core.camera.path import FITTED_TRAVEL
from camvig_core.camera.pivot import pivot_at, seen_along
from camvig_core.camera.poses import assemble

moves = st.sampled_from(list(MOVES))


def imported(path, scale=1.0):
    poses, fov = path.arrays()
    poses[:, :3, 3] *= scale
    return CameraPath.from_arrays(poses, fov, file_units=True)


def test_an_orbit_goes_round_its_pivot():
    last = CameraPath.move("orbit_left", 90, pivot=(0, 0, 3)).poses[-1]
    assert last[:3, 3].tolist() == pytest.approx([-3, 0, 3], abs=1e-6)
    assert last[:3, 2].tolist() == pytest.approx([1, 0, 0], abs=1e-6)


def test_a_pan_is_a_turn():
    last = CameraPath.move("pan_right", 20).poses[-1]
    assert not last[:3, 3].any()
    assert last[:3, 2].tolist() == pytest.approx([0.342, 0, 0.940], abs=1e-3)


@pytest.mark.parametrize(
    ("names", "point", "axis"),
    [
        (("left", "right"), (0, 0, 1), 0),
        (("up", "down"), (0, 0, 1), 1),
        (("forward", "backward"), (0.2, 0, 1), 0),
        (("pan_left", "pan_right"), (0, 0, 1), 0),
        (("tilt_up", "tilt_down"), (0, 0, 1), 1),
        (("roll_ccw", "roll_cw"), (0.2, 0, 1), 1),
        (("orbit_left", "orbit_right"), (0, 0, 0.5), 0),
        (("orbit_up", "orbit_down"), (0, 0, 0.5), 1),
        (("zoom_in", "zoom_out"), (0.2, 0, 1), 0),
    ],
)
def test_the_first_of_each_pair_sends_a_point_right_or_down(names, point, axis):
    for name, sign in zip(names, (1, -1), strict=True):
        seen = seen_along(CameraPath.move(name), torch.tensor([point]).float(), 1)[:, 0, axis]
        assert sign * (seen[-1] - seen[0]) > 0.015


@given(moves, st.sampled_from(list(EASINGS)))
def test_the_last_pose_depends_on_neither_length_nor_easing(name, easing):
    short, long = CameraPath.move(name, frames=16), CameraPath.move(name, frames=81, easing=easing)
    assert_close((short.poses[[0, -1]], short.fov[-1]), (long.poses[[0, -1]], long.fov[-1]))


def test_easing_slows_the_end_that_it_names():
    for easing, slow in (("ease_in", [0]), ("ease_out", [-1]), ("ease_in_out", [0, -1])):
        steps = CameraPath.move("right", easing=easing).poses[:, 0, 3].diff()
        assert (steps > 0).all() and (steps[slow] < 0.1 * steps.mean()).all()


@pytest.mark.parametrize("frames", [1, 2, 17, 100])
def test_any_length(frames):
    assert len(CameraPath.move("orbit_up", frames=frames)) == frames
    assert len(CameraPath.move("up", frames=1).resampled(frames)) == frames


@given(moves, st.integers(2, 60))
def test_resampling_matches_the_move_made_at_that_length(name, frames):
    resampled, made = CameraPath.move(name).resampled(frames), CameraPath.move(name, frames=frames)
    assert_close((resampled.poses, resampled.fov), (made.poses, made.fov), atol=1e-4, rtol=0)


def test_a_zoom_doubles_offsets_at_any_depth():
    points = torch.tensor([[0.1, 0, 1], [5, 0, 50]])
    seen = seen_along(CameraPath.move("zoom_in", 2), points, 1)[..., 0] - 0.5
    assert_close(seen[-1], 2 * seen[0])
    assert_close(CameraPath.move("zoom_out", 2).fov, CameraPath.move("zoom_out", 0.5).fov)


@given(
    st.sampled_from([name for name in MOVES if "orbit" in name or name == "dolly_zoom"]),
    st.tuples(st.floats(0, 1), st.floats(0, 1)),
    st.sampled_from([9 / 16, 1, 21 / 9]),
    st.floats(0.2, 5),
)
def test_a_picked_point_stays_where_it_is(name, pick, aspect, depth):
    pivot = pivot_at(*pick, aspect, 70, depth)
    path = CameraPath.move(name, 1.8 if name == "dolly_zoom" else 40, 9, 70, pivot=pivot)
    seen = seen_along(path, torch.tensor([pivot]), aspect)[:, 0]
    assert_close(seen, torch.tensor(pick).expand(9, 2), atol=1e-4, rtol=0)
    assert path.poses[-1, :3, 3].norm() > 0.1


def test_a_pick_reads_its_depth_from_a_nearness_map_of_any_scale():
    disparity = torch.full((60, 40), 7.0)
    disparity[40:, 30:], disparity[:10] = 14, 0
    assert pivot_at(1, 1, 1, depth=disparity)[2] == pytest.approx(0.5)
    assert pivot_at(0.5, 0.5, 1, depth=disparity) == (0, 0, 1)
    assert pivot_at(0.5, 0, 1, depth=disparity)[2] == 10  # the sky


@given(moves, st.integers(0, 999), st.booleans())
def test_the_world_does_not_matter(name, seed, mirrored):
    path, rng = CameraPath.move(name), np.random.default_rng(seed)
    turn = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * (-1 if mirrored else 1)
    poses, fov = path.arrays()
    moved = CameraPath.from_arrays(assemble(turn, 1e6 * rng.normal(size=3)) @ poses, fov)
    assert_close(moved.poses, path.poses)


@given(moves, st.sampled_from([1e-3, 100, 1e5]))
def test_a_files_unit_does_not_matter_once_fitted(name, scale):
    path = CameraPath.move(name)
    assert_close(imported(path, scale).fitted().poses, imported(path).fitted().poses)


def test_fitting():
    slide = imported(CameraPath.move("right", 7))
    assert slide.resampled(5).fitted(2).poses[-1, 0, 3] == pytest.approx(2 * FITTED_TRAVEL)
    fitted = slide.fitted()
    assert fitted.fitted() is fitted
    orbit = imported(CameraPath.move("orbit_left", 30, pivot=(0, 0, 12)))
    assert_close(orbit.fitted().poses, CameraPath.move("orbit_left", 30).poses)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"name": "sideways"}, "Unknown move 'sideways'"),
        ({"amount": float("nan")}, "amount of right"),
        ({"amount": 1e30}, "between -100 and 100"),
        ({"name": "zoom_in", "amount": 0.1}, "ratio of focal lengths"),
        ({"name": "dolly_zoom", "amount": 0}, "ratio of focal lengths"),
        ({"name": "zoom_out", "amount": 20, "fov": 120}, "field of view"),
        ({"name": "orbit_up", "pivot": (0, 0, -1)}, "in front of the camera"),
        ({"frames": 0}, "whole number of frames"),
        ({"frames": 2.5}, "whole number of frames"),
        ({"frames": 10**12}, "whole number of frames"),
        ({"fov": 180}, "field of view"),
        ({"easing": "bouncy"}, "Unknown easing"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(CamViGError, match=words):
        CameraPath.move(**{"name": "right"} | options)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (np.zeros((4, 4)), "zero or flat"),
        (np.full((4, 4), np.nan), "NaN"),
        (np.eye(4) + 0.2 * np.eye(4, k=1), "sheared"),
        (np.diag([-1, 1, 1, 1]), "mirror"),
        (np.eye(4) + np.eye(4, k=-3), "transposed"),
    ],
)
def test_a_pose_that_is_not_rigid_is_refused_by_frame(matrix, words):
    with pytest.raises(CamViGError, match=f"frame 2 .*{words}"):
        CameraPath.from_arrays([np.eye(4), np.eye(4), matrix], 55)
