import pytest
import torch

from camvig_core import CameraPath
from camvig_core.image.flow import track
from camvig_core.metrics.flow import mean_flow_mse, total_flow_mse

FOV = 53.13  # the focal length equals the width


def test_moving_right_gives_leftward_flow_in_picture_fractions(film_layers):
    video = film_layers(CameraPath.move("right", 0.08, 5, FOV), (160, 96), flat=True)
    moved = track(video)
    assert moved.shape == (5, 96, 160, 2) and not moved[0].any()
    expected = torch.tensor([[-0.02 * frame, 0] for frame in range(5)])
    assert torch.allclose(moved.flatten(1, 2).median(1).values, expected, atol=2e-3)


def test_track_follows_pixels_and_does_not_sum_in_place(film_layers):
    moved = track(film_layers(CameraPath.move("zoom_in", 1.6, 7), (128, 128)))[-1]
    # Summed in place it would be log(1.6) = 0.47 of the offset.
    assert moved[54:74, 84:92, 0].mean() == pytest.approx(0.6 * 24 / 128, rel=0.05)


def test_total_flow_mse_is_in_pixels_at_128_whatever_the_size(film_layers):
    slide = film_layers(CameraPath.move("right", 10 / 128, 5, FOV), (256, 256), flat=True)
    assert total_flow_mse(slide, slide) == 0
    assert total_flow_mse(slide, slide[[0, 0]]) == pytest.approx(10**2 / 2, rel=0.05)
    assert mean_flow_mse(slide, slide[[0, 0]]) == pytest.approx(10**2 / 2, rel=0.05)


def test_only_the_second_figure_confuses_forward_with_backward(film_layers):
    forward = film_layers(CameraPath.move("forward", 0.15, 4), (128, 128), flat=True)
    assert total_flow_mse(forward, forward.flip(0)) > 100
    assert mean_flow_mse(forward, forward.flip(0)) < 1
