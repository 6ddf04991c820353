import pytest
import torch

from camvig_core.raster import blur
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


def test_ripples_are_flattest_along_a_straight_edge():
    rippled = 1 + 0.05 * torch.sin(torch.linspace(0, 15, 64))[:, None].repeat(1, 64)
    photo = torch.full((192, 192, 3), 0.2)
    photo[:, 40:] = 0.7
    snapped = snap(rippled, photo)
    assert snapped[:, 40].std() < 0.7 * snapped[:, 150].std()
