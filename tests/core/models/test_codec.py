import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.projection import camera_flow, focal_lengths
from camvig_core.models import checkpoint
from camvig_core.models.codec.rvq import ResidualQuantiser
from camvig_core.models.codec.signal import DIRECTIONS, path_signal, signal_path, sinusoid_signal
from camvig_trainer.data.paths import random_camera
from camvig_trainer.stages.codec import path_errors


@pytest.fixture(scope="module")
def codec():
    return checkpoint.load().codec


def camera(move, amount):
    path = CameraPath.move(move, amount, frames=17)
    return path.poses[None], focal_lengths(path.fov, 1.5)[None]


@given(st.integers(0, 10**6))
def test_the_waveform_holds_the_whole_path(seed):
    poses, focal = random_camera(np.random.default_rng(seed))
    read_poses, read_focal = signal_path(path_signal(poses, focal))
    assert torch.allclose(read_poses, poses, atol=1e-5)
    assert torch.allclose(read_focal, focal, rtol=1e-4)


def test_sinusoids_count_the_papers_directions():
    for number, direction in enumerate(DIRECTIONS, 1):
        expected = torch.sin(torch.pi * number * torch.linspace(0, 1, 424))
        assert torch.allclose(sinusoid_signal(*camera(direction, 0.1))[0], expected, atol=1e-5)


@pytest.mark.parametrize("move", ["pan_left", "orbit_up", "zoom_in"])
def test_sinusoids_refuse_other_moves(move):
    with pytest.raises(CamViGError, match="only the paper's moves"):
        sinusoid_signal(*camera(move, 2))


def test_tokens_are_424_with_a_range_for_each_level(codec):
    tokens = codec.encode(*camera("orbit_left", 10))
    assert tokens.shape == (1, 424)
    assert (tokens.view(4, 106) // 1024 == torch.arange(4)[:, None]).all()


def test_held_out_paths_come_back_within_two_percent_and_a_fifth_of_a_degree(codec):
    cameras = [random_camera(np.random.default_rng([7, 7, 7, n])) for n in range(300)]
    position, degrees = path_errors(codec, *map(torch.stack, zip(*cameras, strict=True)))
    assert position.max() < 0.02
    assert degrees.max() < 0.2


def test_the_encoder_is_causal(codec):
    signal = path_signal(*camera("right", 0.2))
    changed = torch.cat([signal[:, :200], -signal[:, 200:]], 1)
    assert torch.equal(codec.latents(signal)[:, :50], codec.latents(changed)[:, :50])


def test_each_quantiser_level_shrinks_the_error_and_no_code_stays_dead():
    torch.manual_seed(0)
    quantiser = ResidualQuantiser(levels=3, codes=16, width=2)
    quantiser.learn(torch.randn(512, 2) + 50)
    for _ in range(500):
        quantiser.learn(torch.randn(512, 2))
    vectors = torch.randn(2000, 2)
    indices = quantiser.encode(vectors)
    errors = (quantiser.vectors(indices).cumsum(1) - vectors[:, None]).norm(dim=2).mean(0)
    assert (errors[1:] < 0.6 * errors[:-1]).all()
    assert len(indices[:, 0].unique()) == 16


@given(st.floats(0.01, 0.3), st.floats(0, 3))
def test_moving_right_sends_pixels_left_in_proportion_to_disparity(amount, disparity):
    poses, focal = camera("right", amount)
    flow = camera_flow(torch.full((3, 5), disparity), poses[0], focal[0])[-1]
    expected = torch.tensor([-amount * disparity * float(focal[0, 0, 0]), 0])
    assert torch.allclose(flow, expected.expand(3, 5, 2), atol=1e-5)
