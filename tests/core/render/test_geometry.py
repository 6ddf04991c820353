"""Things are drawn where the cameras see them."""

import pytest
import torch

from camvig_core import DepthMap, Finish
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.image.flow import track


def test_frame_0_and_a_still_camera_are_the_photo(studio, texture):
    photo = texture(37, 51)
    assert torch.equal(studio.film(photo, studio.move("orbit_left"))[0][0], photo)
    frames, revealed = studio.film(photo, studio.move("still", frames=3))
    assert torch.equal(frames, photo.expand(3, -1, -1, -1)) and not revealed.any()


def test_nothing_pops_on_the_first_frame_that_moves(studio, texture):
    photo, depth = texture(100, 100), studio.square()[1]
    depth[40:60, 40:60] = 0.7
    frames, revealed = studio.film(photo, studio.move("right", 2e-5), depth)
    assert (frames[1] - photo).abs().max() < 0.02 and revealed.max() < 0.05


@pytest.mark.parametrize("frames", [1, 2, 17, 100])
def test_any_length(studio, texture, frames):
    shot = studio.scene(texture(12, 16)).shoot(studio.move("right", frames=frames))
    assert len(shot) == sum(1 for _ in shot) == frames


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (7, 1), (2, 3), (11, 13), (3, 900), (300, 5)])
def test_any_size(studio, shape):
    depth, path = torch.ones(8, 8), studio.move("orbit_up", 3)
    depth[5:] = 0.5
    scene = studio.scene(torch.full((*shape, 3), 0.4), path, depth)
    for size in (None, (1, 1), (33, 20)):
        video, (width, height) = scene.render(path, Finish(size)), size or shape[::-1]
        assert video.frames.shape == (2, height, width, 3) and video.depth.shape == (height, width)
        assert (video.frames - 0.4).abs().max() < 0.005


@pytest.mark.parametrize("shape", [(90, 45), (45, 105), (51, 73)])
def test_circles_stay_round(studio, shape):
    scene = studio.scene(studio.dot(*shape, shape[1] / 2, shape[0] / 2, sigma=3))
    for size in (None, (80, 80), (48, 27)):
        video = scene.render(studio.move("roll_cw"), Finish(size))
        disc = video.frames[-1, ..., 0] * (video.revealed[-1] == 0)
        assert abs(disc.amax(0).sum() / disc.amax(1).sum() - 1) < 0.05
        assert studio.centroid(disc) == pytest.approx([x / 2 for x in disc.shape[::-1]], abs=0.1)


@pytest.mark.parametrize("name", ["left", "down", "forward", "pan_right", "orbit_up", "dolly_zoom"])
def test_a_point_on_a_slope_goes_where_geometry_sends_it(studio, name):
    disparity, path = torch.linspace(0.4, 1.6, 65)[:, None].repeat(1, 96), studio.move(name)
    frames, revealed = studio.film(studio.dot(65, 96, 40.5, 43.5), path, 1 / disparity)
    flow = camera_flow(disparity, path.poses, focal_lengths(path.fov, 96 / 65))[-1, 43, 40]
    expected = [40.5 + 96 * float(flow[0]), 43.5 + 65 * float(flow[1])]
    found = studio.centroid(frames[-1, ..., 0] * (revealed[-1] == 0))
    assert found == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize("distance", [5, 0.33])
def test_a_zoom_ignores_depth(studio, distance):
    depth = torch.ones(32, 32)
    depth[10:22, 16:24] = distance
    frames, _ = studio.film(studio.dot(80, 80, 50, 40), studio.move("zoom_in", 2), depth)
    assert studio.centroid(frames[-1, ..., 0]) == pytest.approx([60, 40], abs=0.1)


def test_outlines_glide_by_fractions_of_a_pixel(studio):
    photo, depth = studio.square(400)
    frames, _ = studio.film(photo, studio.move("right", 0.004, frames=21), depth)
    steps = torch.tensor([studio.centroid(frame[..., 0])[0] for frame in frames]).diff()
    assert torch.allclose(steps, torch.tensor(-0.32), atol=0.03)


@pytest.mark.parametrize("name", ["forward", "backward", "up", "orbit_right"])
def test_a_rolling_surface_does_not_crack(studio, texture, name):
    hills = 1 + 0.25 * torch.sin(torch.linspace(0, 12, 200)) * torch.linspace(0, 2, 200)[:, None]
    scene = studio.scene(texture(200, 200), studio.move(name), 1 / hills)
    green = scene.repainted([studio.GREEN.expand_as(plate.image) for plate in scene.plates])
    video = green.render(studio.move(name))
    assert video.revealed[-1, 40:-40, 40:-40].max() == 0


def test_the_depth_output_is_the_travel_in_the_frames(studio, texture):
    depth = 1 / torch.linspace(0.5, 1.5, 160)[:, None].repeat(1, 160)
    depth[30:90, 60:120] = 0.55
    path = studio.move("right", 0.04, frames=5)
    video = studio.scene(texture(160, 160), path, depth).render(path)
    travel = -track(video.frames)[-1, :, 20:, 0]
    expected = 0.04 * (0.5 + video.depth[:, 20:] * (1 / 0.55 - 0.5)) * depth.median()
    assert (travel - expected).abs().median() < 0.001


def test_bright_areas_of_a_small_depth_map_move_most(studio):
    photo = studio.dot(96, 64, 32, 20) + studio.dot(96, 64, 32, 76)
    depth = DepthMap(torch.linspace(1, 0, 48)[:, None].repeat(1, 32))
    frames, revealed = studio.film(photo, studio.move("left", 0.1), depth)
    upper, lower = (frames[-1, ..., 0] * (revealed[-1] == 0)).split(48)
    assert studio.centroid(upper)[0] > studio.centroid(lower)[0] + 1.5 > 34


@pytest.mark.parametrize(("strength", "shift"), [(0, 2), (0.5, 5), (1, 8), (2, 14)])
def test_depth_strength_scales_the_parallax(studio, strength, shift):
    photo, depth = studio.square()
    frames, _ = studio.film(photo, studio.move("right", 0.02), depth, depth_strength=strength)
    assert studio.centroid(frames[-1, ..., 0])[0] == pytest.approx(50 - shift, abs=0.2)
