import pytest
import torch

from camvig_core.camera.projection import camera_flow, focal_lengths


@pytest.mark.parametrize("strength", [0, 0.5, 1])
def test_scene_motion_is_what_the_camera_does_not_explain(studio, strength):
    path = studio.move("left", 0.1, frames=17)
    studio.flow = camera_flow(torch.ones(128, 128), path.poses, focal_lengths(path.fov, 1))
    studio.flow[..., 1] += torch.linspace(0, 0.1, 17)[:, None, None]
    photo, path = studio.dot(80, 80, 30, 30), path.resampled(4)
    frames, revealed = studio.film(photo, path, scene_motion=strength)
    for frame, mask, time in zip(frames, revealed, (0, 1 / 3, 2 / 3, 1), strict=True):
        expected = [30 + 8 * time, 30 + 8 * time * strength]
        assert studio.centroid(frame[..., 0] * (mask == 0)) == pytest.approx(expected, abs=0.1)
    assert (revealed[-1, 1] > 0.99).all() == (strength > 0)
    assert studio.film(photo, path, scene_motion=strength, crop=True)[1].mean() < 0.001
