import math

import pytest
import torch

from camvig_core import CamViGError, DepthMap
from camvig_core.raster import blur
from camvig_core.scene.own_depth import disparity_from
from camvig_core.scene.pieces.edges import snap

SLOPE = torch.linspace(0.2, 1.8, 64)[:, None].repeat(1, 64)


@pytest.mark.parametrize("error", [-2, 0, 2])
def test_a_soft_misplaced_step_lands_on_the_photos_edge(texture, error):
    photo, nearness = 0.3 * texture(256, 256), torch.ones(128, 128)
    photo[:, 150:, 0] += 0.5
    nearness[:, 75 + error :] = 2
    snapped = snap(blur(nearness, 2.5), photo)
    assert snapped[:, :145].max() < 1.15 and (snapped[:, 150] > 1.85).float().mean() > 0.97


def test_a_slope_ignores_the_pattern_on_it(texture):
    snapped = snap(SLOPE, texture(128, 128, grain=4).round())
    assert snapped.std(1).max() < 1e-3 and snapped[12:-12].diff(n=2, dim=0).abs().max() < 2e-3


def test_a_relative_map_takes_the_solved_range_whatever_its_own():
    nearness = disparity_from(DepthMap(SLOPE * 900 - 40), SLOPE, (64, 64))
    assert torch.allclose(nearness, SLOPE, atol=0.03)


@pytest.mark.parametrize("hole", [0, -1, math.nan])
def test_holes_in_a_metric_map_are_bridged(hole):
    metres = 7 / SLOPE
    metres[20:26, 30:40] = hole
    nearness = disparity_from(DepthMap(metres, metric=True), torch.ones(8, 8), (64, 64))
    assert torch.allclose(nearness, SLOPE, atol=0.12)


def test_an_infinite_distance_is_sky():
    metres = torch.full((32, 32), 5.0)
    metres[:10] = math.inf
    nearness = disparity_from(DepthMap(metres, metric=True), SLOPE, (32, 32))
    assert nearness[:8].max() == 0 and (nearness[10:] == 1).all()


@pytest.mark.parametrize("values", [torch.zeros(1, 1), torch.full((5, 9), 0.3)])
def test_a_blank_map_is_a_plane(values):
    assert torch.allclose(disparity_from(DepthMap(values), SLOPE, (8, 8)), torch.tensor(1.0))


def test_maps_without_depth_are_refused():
    with pytest.raises(CamViGError, match="no distance above 0"):
        disparity_from(DepthMap(torch.zeros(4, 4), metric=True), SLOPE, (8, 8))
    with pytest.raises(CamViGError, match="shape"):
        DepthMap(torch.zeros(4, 4, 3))


def test_ripples_are_flattest_along_a_straight_edge():
    rippled = 1 + 0.05 * torch.sin(torch.linspace(0, 15, 64))[:, None].repeat(1, 64)
    photo = torch.full((192, 192, 3), 0.2)
    photo[:, 40:] = 0.7
    snapped = snap(rippled, photo)
    assert snapped[:, 40].std() < 0.7 * snapped[:, 150].std()
