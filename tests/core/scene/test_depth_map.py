import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from camvig_core import CamViGError, DepthMap
from camvig_core.io.photo import oriented
from camvig_core.scene.depth_map import disparity_from

SLOPE = torch.linspace(0.2, 1.8, 64)[:, None].repeat(1, 64)


def test_a_relative_map_takes_the_solved_range_whatever_its_own():
    disparity = disparity_from(DepthMap(SLOPE * 900 - 40), SLOPE, (64, 64))
    assert torch.allclose(disparity, SLOPE, atol=0.03)


@pytest.mark.parametrize("stray", [200, 1e10, -200])
def test_stray_pixels_do_not_flatten_a_relative_map(stray):
    clean = torch.linspace(0.2, 1.8, 128)[:, None].repeat(1, 128)
    values = clean.clone()
    values[5:7, 5:7] = stray
    disparity = disparity_from(DepthMap(values), clean, (128, 128))
    assert torch.allclose(disparity[10:], clean[10:], atol=0.25)


@pytest.mark.parametrize("wall", [0, 0.25])
def test_a_thin_near_thing_keeps_its_depth_in_a_relative_map(wall):
    values = torch.linspace(0, wall, 128)[:, None].repeat(1, 128)
    values[60, 20:30] = 1
    disparity = disparity_from(DepthMap(values), SLOPE, (128, 128))
    shape = (disparity - disparity.min()) / (disparity.max() - disparity.min())
    assert torch.allclose(shape, values, atol=0.01)


@pytest.mark.parametrize("sky", [1e10, 3.4e38])
@pytest.mark.parametrize("rows", [6, 40])
def test_sky_does_not_flatten_a_map_whose_near_end_is_dark(sky, rows):
    distances = torch.linspace(8, 2, 64).repeat(64, 1)
    distances[:rows] = sky
    disparity = disparity_from(DepthMap(distances, near="dark"), SLOPE, (64, 64))
    assert disparity[-1, -1] > disparity[-1, 0] + 0.5 and disparity[-1, 0] > disparity[0, 0] + 0.1


@pytest.mark.parametrize("hole", [0, -1, math.nan])
def test_holes_in_a_metric_map_are_bridged(hole):
    metres = 7 / SLOPE
    metres[20:26, 30:40] = hole
    disparity = disparity_from(DepthMap(metres, metric=True), torch.ones(8, 8), (64, 64))
    assert torch.allclose(disparity, SLOPE, atol=0.12)


def test_a_scanners_shadow_beside_a_thing_belongs_to_the_wall_behind_it():
    metres = torch.full((400, 400), 4.0)
    metres[100:300, 100:300], metres[100:300, 96:100] = 2, 0
    disparity = disparity_from(DepthMap(metres, metric=True), torch.ones(8, 8), (400, 400))
    assert (disparity[:, :100] < 1.05).all() and (disparity[100:300, 100:300] == 2).all()


def test_an_infinite_distance_is_sky():
    metres = torch.full((32, 32), 5.0)
    metres[:10] = math.inf
    disparity = disparity_from(DepthMap(metres, metric=True), SLOPE, (32, 32))
    assert disparity[:8].max() == 0 and (disparity[10:] == 1).all()


@pytest.mark.parametrize("values", [torch.zeros(1, 1), torch.full((5, 9), 0.3)])
def test_a_blank_map_is_refused_unless_a_model_estimated_it(values):
    for metric in (False, True):
        with pytest.raises(CamViGError, match="all one value"):
            disparity_from(DepthMap(values + 1, metric), SLOPE, (5, 9))
    assert (disparity_from(DepthMap(values, estimated=True), SLOPE, (5, 9)) == 1).all()


def test_maps_without_depth_are_refused():
    with pytest.raises(CamViGError, match="no distance above 0"):
        disparity_from(DepthMap(torch.zeros(4, 4), metric=True), SLOPE, (8, 8))
    with pytest.raises(CamViGError, match="shape"):
        DepthMap(torch.zeros(4, 4, 3))


@pytest.mark.parametrize("sky", [math.inf, 1e10, 3.4e38, 65535, 65504, 1000, 80])
@pytest.mark.parametrize("rows", [6, 29, 35, 58])
def test_sky_does_not_set_the_scale(sky, rows):
    metres = torch.linspace(3, 5, 65).repeat(64, 1)
    expected = 4 / metres
    metres[:rows] = sky
    disparity = disparity_from(DepthMap(metres, metric=True), SLOPE, (64, 65))
    assert disparity[: rows - 1].max() == 0
    assert torch.allclose(disparity[rows + 4 :], expected[rows + 4 :], atol=0.02)


def test_a_sky_dome_and_full_scale_are_sky_and_a_wall_is_not():
    def top_and_bottom(top, bottom):
        values = torch.full((64, 64), bottom)
        values[:40] = top
        disparity = disparity_from(DepthMap(values, metric=True), SLOPE, (64, 64))
        return pytest.approx((float(disparity[0, 0]), float(disparity[-1, 0])))

    assert top_and_bottom(torch.linspace(8000, 9000, 64), 4.0) == (0, 1)
    assert top_and_bottom(65535, 20_000.0) == (0, 1)
    assert top_and_bottom(8, 1.0) == (1, 8)


@given(st.floats(-3, 3), st.integers(0, 60))
def test_the_unit_does_not_matter(exponent, sky_rows):
    metres = 7 / SLOPE
    metres[:sky_rows] = 5000
    one, other = (
        disparity_from(DepthMap(metres * unit, metric=True), SLOPE, (32, 32))
        for unit in (1, 10**exponent)
    )
    assert torch.allclose(one, other, atol=1e-3)


def test_an_inside_out_map_is_refused_until_an_end_is_chosen():
    def read(values, *near):
        return disparity_from(DepthMap(values, False, *near), SLOPE, (64, 64))

    with pytest.raises(CamViGError, match=r"Set `near` to dark.*`metric`"):
        read(2 - SLOPE, None)
    assert torch.allclose(read(2 - SLOPE, "dark"), SLOPE, atol=0.03)
    assert torch.allclose(read(2 - SLOPE), SLOPE.flip(0), atol=0.03)
    assert read(SLOPE, None).equal(read(SLOPE))
    assert read(SLOPE.T, None).equal(read(SLOPE.T))
    with pytest.raises(CamViGError, match="bright or dark"):
        read(SLOPE, "white")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("width", [32, 48])
@pytest.mark.parametrize("metric", [False, True])
def test_a_map_may_lie_as_the_sensor_did_or_upright(orientation, width, metric):
    sensor = torch.ones(32, width)
    sensor[2:14, 4:12] = 2
    expected, photo = oriented(sensor, orientation), Image.new("L", (width, 32))
    photo.getexif()[0x0112] = orientation
    for values in sensor, expected:
        depth = DepthMap(1 / values if metric else values, metric, None).for_photo(photo)
        found = disparity_from(depth, expected, expected.shape)
        assert torch.allclose(found, expected, atol=0.02)


def test_with_no_exif_another_shape_is_refused_but_for_a_square():
    with pytest.raises(CamViGError, match=r"48x64.*turned by 90°"):
        disparity_from(DepthMap(SLOPE[:, :48]), SLOPE, (96, 128))
    for values in SLOPE[:, :20], SLOPE[:36]:
        with pytest.raises(CamViGError, match="another shape"):
            disparity_from(DepthMap(values), SLOPE, (96, 128))
    for values, shape in (SLOPE, (96, 128)), (SLOPE[:50], (96, 128)), (SLOPE, (100, 103)):
        assert disparity_from(DepthMap(values), SLOPE, shape).shape == shape
