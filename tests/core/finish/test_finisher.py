import math

import pytest
import torch

from camvig_core import CameraPath, CamViGError, DepthMap, Finish, raster
from camvig_core.camera.projection import camera_flow, focal_lengths

RED, BLUE = torch.tensor([1.0, 0, 0]), torch.tensor([0, 0, 1.0])
FOV = math.degrees(2 * math.atan(0.5))  # the focal length is the width


def move(name, amount=None, frames=2):
    return CameraPath.move(name, amount, frames, fov=FOV)


def square_scene(side=100):
    """A red square at depth 1 before a blue wall at 4."""
    photo, depth = BLUE.repeat(side, side, 1), torch.full((side, side), 4.0)
    middle = slice(3 * side // 10, 7 * side // 10)
    photo[middle, middle], depth[middle, middle] = RED, 1
    return photo, DepthMap(depth, metric=True)


def dot_photo(height, width, x, y, sigma=1.5):
    rows, columns = torch.arange(height)[:, None] + 0.5, torch.arange(width) + 0.5
    dot = torch.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2))
    return dot[..., None].repeat(1, 1, 3)


def centroid(weights):
    points = raster.centres(weights.shape, "cpu") * torch.tensor(weights.shape[::-1])[:, None, None]
    return ((points * weights).sum((1, 2)) / weights.sum()).tolist()


def test_frame_0_and_a_still_camera_are_the_photo(film, texture):
    photo = texture(37, 51)
    assert torch.equal(film(photo, move("orbit_left"))[0][0], photo)
    frames, revealed = film(photo, move("still", frames=3))
    assert torch.equal(frames, photo.expand(3, -1, -1, -1)) and not revealed.any()


def test_nothing_pops_on_the_first_frame_that_moves(film, texture):
    photo, depth = texture(100, 100), square_scene()[1]
    frames, _ = film(photo, move("right", 1e-4), depth=depth)
    assert (frames[1] - photo).abs().max() < 0.03


@pytest.mark.parametrize("frames", [1, 2, 17, 100])
def test_any_length(finisher, texture, frames):
    made = finisher(texture(12, 16), move("right", frames=frames))
    assert len(made) == sum(1 for _ in made) == frames


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (2, 3), (11, 13), (3, 900), (300, 5)])
@pytest.mark.parametrize("size", [None, (1, 1), (33, 20)])
def test_any_size(finisher, shape, size):
    nearness = torch.ones(8, 8)
    nearness[5:] = 2
    made = finisher(torch.full((*shape, 3), 0.4), move("orbit_up", 3), nearness, size=size)
    width, height = size or shape[::-1]
    assert made.size == (width, height) and made.depth.shape == (height, width)
    for frame in made:
        assert frame.pixels.shape == (height, width, 3) and (frame.pixels == 102).all()
        assert frame.revealed.min() >= 0 and frame.revealed.max() <= 1


@pytest.mark.parametrize("shape", [(90, 45), (45, 105), (51, 73)])
@pytest.mark.parametrize("size", [None, (80, 80), (48, 27)])
def test_circles_stay_round(film, shape, size):
    photo = dot_photo(*shape, shape[1] / 2, shape[0] / 2, sigma=3)
    disc = film(photo, move("roll_cw", 10), size=size)[0][-1, ..., 0]
    assert abs(disc.amax(0).sum() / disc.amax(1).sum() - 1) < 0.05
    assert centroid(disc) == pytest.approx([disc.shape[1] / 2, disc.shape[0] / 2], abs=0.1)


@pytest.mark.parametrize("name", ["left", "down", "forward", "pan_right", "orbit_up", "dolly_zoom"])
def test_a_point_on_a_slope_goes_where_geometry_sends_it(film, name):
    nearness, path = torch.linspace(0.4, 1.6, 64)[:, None].repeat(1, 96), move(name)
    frames, revealed = film(dot_photo(64, 96, 40.5, 43.5), path, nearness)
    flow = camera_flow(nearness, path.poses, focal_lengths(path.fov, 1.5))[-1, 43, 40]
    expected = [40.5 + 96 * float(flow[0]), 43.5 + 64 * float(flow[1])]
    assert centroid(frames[-1, ..., 0] * (revealed[-1] == 0)) == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("near", [0.2, 3.0])
def test_a_zoom_ignores_depth(film, near):
    nearness = torch.ones(32, 32)
    nearness[10:22, 16:24] = near
    frames, _ = film(dot_photo(80, 80, 50, 40), move("zoom_in", 2), nearness)
    assert centroid(frames[-1, ..., 0]) == pytest.approx([60, 40], abs=0.1)


def test_a_revealed_strip_continues_the_background(film):
    photo, depth = square_scene()
    frames, revealed = film(photo, move("right", 0.08 / 4), depth=depth)  # the median depth is 4
    strip = revealed[-1, 50, :90] > 0.5
    assert strip.sum() == 6
    assert torch.allclose(frames[-1, 50, :90][strip], BLUE, atol=0.02)
    assert torch.equal(frames[-1, 50, :, 0] > 0.5, photo[50, :, 0].roll(-8) > 0.5)


def test_outlines_glide_by_fractions_of_a_pixel(film):
    photo, depth = square_scene(400)
    frames, _ = film(photo, move("right", 0.004, frames=21), depth=depth)
    steps = torch.tensor([centroid(frame[..., 0])[0] for frame in frames]).diff()
    assert torch.allclose(steps, torch.tensor(-0.32), atol=0.08)


def test_a_plane_does_not_crack(film):
    frames, revealed = film(torch.full((60, 80, 3), 0.4), move("forward", 0.3, frames=4))
    assert (frames == 0.4).all() and not revealed.any()


def test_bright_areas_of_a_small_depth_map_move_most(film):
    photo = dot_photo(96, 64, 32, 20) + dot_photo(96, 64, 32, 76)
    depth = DepthMap(torch.linspace(1, 0, 48)[:, None].repeat(1, 32))
    disagreeing = torch.linspace(0.5, 1.5, 32)[:, None].repeat(1, 32)
    frames, _ = film(photo, move("left", 0.1), disagreeing, depth=depth)
    assert frames.shape == (2, 96, 64, 3)
    assert centroid(frames[-1, :48, :, 0])[0] > centroid(frames[-1, 48:, :, 0])[0] + 2 > 34


def test_the_fill_stays_put_and_has_texture(film, texture):
    frames, revealed = film(texture(100, 100), move("right", 0.2, frames=3))
    assert revealed[1, :, 90:].min() > 0.99 and revealed[1, :, :89].max() < 0.01
    assert torch.allclose(frames[1, :, 90:], frames[2, :, 80:90], atol=0.01)
    grain = frames[2].diff(dim=0).abs()
    assert 0.6 < grain[:, 82:].mean() / grain[:, :78].mean() < 1.2


def test_the_fill_continues_a_horizon(film, texture):
    photo = 0.2 * texture(100, 100)
    photo[:43] += 0.7
    last = film(photo, move("right", 0.2))[0][-1, :, 80:]
    assert last[:41].min() > 0.6 and last[45:].max() < 0.3


def test_a_wide_fill_keeps_to_the_photos_colours(film, photo):
    frames, _ = film(photo[::4, ::4].contiguous(), move("pan_right", 50, frames=2))
    red, green, blue = frames[-1, :, -30:].mean((0, 1))
    assert red > green > blue + 0.1  # still the table's wood


def test_the_generated_tint_shades_only_what_is_revealed(film, model, texture):
    photo, path, depth = texture(100, 100)[..., [0, 0, 0]], move("right", 0.07), square_scene()[1]
    plain, _ = film(photo, path, depth=depth)
    model.tint[:, :8], model.tint[:, 8:] = 0.25, -0.25
    change = (film(photo, path, depth=depth)[0] - plain)[-1]
    assert not change[:15, :90].any() and not change[35:65, 5:38].any()
    assert change[:40, 97:].mean() > 0.03 and change[60:, 97:].mean() < -0.03
    assert change[36:44, 46:54].mean() > 0.03 and change[56:64, 46:54].mean() < -0.03


def test_a_tint_barely_stains_a_plain_sky(film, model):
    model.tint[..., 1] = 0.1
    assert (film(torch.full((60, 60, 3), 0.4), move("right", 0.3))[0] - 0.4).abs().max() < 0.02


def test_hair_beyond_the_depth_edge_stays_with_its_owner(film):
    photo, depth = square_scene()
    photo[40:60:4, 70:75] = RED
    last = film(photo, move("right", 0.04), depth=depth)[0][-1, :, :, 0]
    assert last[40:60:4, 55:58].min() > 0.4 and last[:, 62:].max() < 0.05


def test_a_gap_shows_its_own_far_side(film):
    photo, depth = square_scene(200)
    photo[85:115, 85:115], depth.values[85:115, 85:115] = torch.tensor([0, 1.0, 0]), 0.85
    frames, revealed = film(photo, move("right", 0.04), depth=depth)
    gap = frames[-1, 90:110, 60:95][revealed[-1, 90:110, 60:95] > 0.9]
    assert len(gap) > 50 and torch.allclose(gap, RED, atol=0.1)


def test_a_far_zoom_out_does_not_alias(film):
    stripes = (torch.arange(96) % 2).float()[None, :, None].repeat(64, 1, 3)
    assert film(stripes, move("zoom_out", 2.9))[0][-1, 27:37, 40:56].std() < 0.05


@pytest.mark.parametrize("name", ["right", "backward", "roll_cw", "orbit_down", "forward"])
def test_crop_zooms_in_just_enough(finisher, film, texture, name):
    photo, path = texture(60, 80), move(name, frames=5)
    assert film(photo, path, crop=True)[1].max() < 0.01
    if name in ("right", "forward"):
        frames, _ = film(dot_photo(60, 80, 60, 30), path, crop=True)
        zoom = (centroid(frames[0, ..., 0])[0] - 40) / 20
        assert zoom == pytest.approx(1.25 if name == "right" else 1, abs=0.02)


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_scene_motion_is_what_the_camera_does_not_explain(film, model, strength):
    path = move("left", 0.1, frames=17)
    model.flow = camera_flow(torch.ones(128, 128), path.poses, focal_lengths(path.fov, 1))
    model.flow[..., 1] += torch.linspace(0, 0.1, 17)[:, None, None]
    frames, revealed = film(dot_photo(80, 80, 30, 30), path.resampled(4), scene_motion=strength)
    for frame, mask, time in zip(frames, revealed, (0, 1 / 3, 2 / 3, 1), strict=True):
        expected = [30 + 8 * time, 30 + 8 * time * strength]
        assert centroid(frame[..., 0] * (mask == 0)) == pytest.approx(expected, abs=0.1)
    assert (revealed[-1, 1] > 0.99).all() == (strength > 0)


def test_a_near_object_is_kept_clear_of_the_camera(film):
    photo, depth = square_scene()
    frames, _ = film(photo, move("forward", 0.3, frames=6), depth=depth)
    assert (frames[:, 50, 50] == RED).all()


def test_impossible_requests_are_refused_before_generating(finisher, model, texture):
    photo = texture(20, 20)
    with pytest.raises(CamViGError, match="into or behind the scene at frame 5"):
        finisher(photo, move("forward", 2, frames=11))
    with pytest.raises(CamViGError, match="generated clips"):
        finisher(photo, move("right", 50))
    with pytest.raises(CamViGError, match="cropping off"):
        finisher(photo, move("pan_left", 25), crop=True)
    assert not model.calls


@pytest.mark.parametrize(
    "settings",
    [{"size": (0, 4)}, {"size": (2.5, 4)}, {"size": (9000, 9000)}, {"scene_motion": math.nan}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(CamViGError):
        Finish(**settings)


def test_repeatable_and_leaves_the_random_state_alone(film, texture):
    photo, state = texture(100, 100), torch.get_rng_state()
    first, second = (film(photo, move("left"), depth=square_scene()[1])[0] for _ in range(2))
    assert torch.equal(first, second) and torch.equal(state, torch.get_rng_state())


def test_plain_torch_draws_the_same_video(film, texture, monkeypatch):
    photo, depth = square_scene()
    photo = 0.8 * photo + 0.2 * texture(100, 100)
    fast, revealed = film(photo, move("left", 0.03), depth=depth)
    monkeypatch.setattr(raster, "_opencv_takes", lambda image: False)
    plain, also_revealed = film(photo, move("left", 0.03), depth=depth)
    assert (revealed - also_revealed).abs().mean() < 1e-3
    assert (fast - plain).abs().mean() < 2e-3
