import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from camvig_core import CameraPath
from camvig_core.camera.compose import chained, looped, ping_pong, shaken, together, with_move
from camvig_core.camera.moves import MOVES
from camvig_core.camera.pivot import seen_along
from camvig_core.camera.poses import focal_of

move = CameraPath.move
moving = st.sampled_from([name for name in MOVES if name != "still"])


def states(path):
    return torch.cat([path.poses.flatten(1), path.fov.log()[:, None]], 1).double()


def steps_round(path):
    """The size of each step, ending with the one from the last frame back to the first."""
    return (states(path).roll(-1, 0) - states(path)).norm(dim=1)


def test_a_chained_move_starts_where_the_last_ended():
    path = chained(move("pan_right", 90, 9), move("forward", 1, 9))
    assert len(path) == 17 and steps_round(path).min() > 0.1
    assert path.poses[-1, :3, 3].tolist() == pytest.approx([1, 0, 0], abs=1e-6)


def test_zooms_multiply():
    for join in (chained, together):
        fov = join(move("zoom_in", 2, fov=60), move("zoom_in", 1.5, fov=30)).fov.numpy()
        assert focal_of(fov[-1]) / focal_of(60) == pytest.approx(3)


def test_together_reaches_both_ends_over_the_longer_length():
    path = together(move("right", 0.1, 5), move("pan_left", 90, 9))
    assert len(path) == 9
    assert path.poses[-1, 0, 2:].tolist() == pytest.approx([-1, 0.1])


def test_an_orbit_after_other_moves_holds_the_photos_point():
    pivot, before = (0.2, -0.1, 1.5), chained(move("forward", 0.4), move("pan_left"))
    path = with_move(before, "orbit_right", 30, pivot=pivot)
    seen = seen_along(path, torch.tensor([pivot]), 1.5)[len(before) - 1 :]
    assert_close(seen, seen[:1].expand_as(seen))


@pytest.mark.parametrize(("name", "amount"), [("orbit_right", 20), ("dolly_zoom", 1.5)])
@pytest.mark.parametrize("frames", [5, 13])
def test_a_move_during_another_leaves_the_photos_point_where_that_has_it(name, amount, frames):
    pivot, push = (0.2, -0.1, 1.5), move("forward", 0.4, 9)
    both = with_move(push, name, amount, frames, pivot=pivot, at_once=True)
    alone = push.resampled(len(both))
    assert not torch.allclose(both.poses, alone.poses, atol=0.1)
    seen = [seen_along(path, torch.tensor([pivot]), 1.5) for path in (both, alone)]
    assert_close(*seen, atol=1e-3, rtol=0)


@given(moving, st.sampled_from(["linear", "ease_in_out"]))
def test_a_loop_neither_jumps_nor_repeats_a_frame(name, easing):
    loop = looped(move(name, easing=easing), 24)
    steps = steps_round(loop)
    assert len(loop) == 24 and steps[-1] <= steps[:-1].max()
    if easing == "linear":
        assert torch.pdist(states(loop)).min() > 1e-5


def test_a_full_orbit_loops_at_one_speed():
    steps = steps_round(looped(move("orbit_left", 360), 24))
    assert_close(steps, steps.mean().expand(24), rtol=0.01, atol=0)


@pytest.mark.parametrize("degrees", [20, 180, 270])
def test_a_looped_orbit_keeps_its_subject_on_the_way_home(degrees):
    pivot = (0.2, 0.1, 1.0)
    loop = looped(move("orbit_left", degrees, 200, pivot=pivot))
    seen = seen_along(loop, torch.tensor([pivot]), 1)
    assert_close(seen, seen[:1].expand_as(seen), atol=1e-3, rtol=0)


@given(moving, st.integers(2, 30))
def test_ping_pong_reaches_the_end_and_never_stalls(name, frames):
    path = ping_pong(move(name), frames)
    assert_close(states(path)[frames // 2], states(move(name))[-1], atol=1e-5, rtol=0)
    steps = steps_round(path)
    assert steps.min() > 0.4 * steps.max()


@pytest.mark.parametrize("change", [looped, ping_pong, shaken])
@pytest.mark.parametrize("frames", [1, 2])
def test_the_shortest_paths(change, frames):
    assert len(change(move("right", frames=frames))) == frames


def test_shake_is_seeded_smooth_as_large_as_asked_and_loops():
    still = move("still", frames=96)
    path = shaken(still, 0.5, seed=3)
    assert torch.equal(path.poses, shaken(still, 0.5, seed=3).poses)
    assert not torch.equal(path.poses, shaken(still, 0.5, seed=2**64 - 1).poses)
    pan = path.poses[:, 0, 2].rad2deg()
    assert pan.std() == pytest.approx(0.5, rel=0.05) and pan.diff().std() < 0.2
    assert steps_round(path)[-1] <= steps_round(path)[:-1].max()
    assert_close(shaken(still, 0).poses, still.poses)
