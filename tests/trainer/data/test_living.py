import numpy as np
import pytest
import torch

from camvig_trainer.data.labels import SKY, STILL, WATER
from camvig_trainer.data.living import random_drift


def landscape(sky, water):
    rows = [SKY] * sky + [STILL] * (16 - sky - water) + [WATER] * water
    return torch.tensor(rows, dtype=torch.uint8)[:, None].repeat(1, 16)


def drifts(kinds, count=300):
    rng = np.random.default_rng(0)
    return torch.stack([random_drift(kinds, rng) for _ in range(count)])


def test_sky_and_water_alone_move_all_one_way_and_nearly_level():
    rng = np.random.default_rng(0)
    for _ in range(100):
        kinds = torch.from_numpy(rng.choice(3, (16, 16), p=rng.dirichlet([0.3] * 3))).byte()
        drift = random_drift(kinds, rng)
        assert drift.shape == (16, 16, 2) and drift.dtype == torch.float32
        assert not drift[kinds == STILL].any()
        across, down = drift[kinds != STILL].T
        assert (across > 0.024).all() or (across < -0.024).all()
        assert (across.abs() < 0.144).all() and (down.abs() <= 0.2 * across.abs()).all()
    assert not random_drift(landscape(0, 0), rng).any()


def test_the_wind_takes_either_side_and_rises_or_falls_on_both():
    across, down = drifts(landscape(16, 0))[:, 0, 0].T
    shares = (2 * (across > 0) + (down > 0)).bincount() / len(across)
    assert shares.tolist() == pytest.approx([0.25] * 4, abs=0.07)


@pytest.mark.parametrize(
    ("sky", "water", "rows"),
    [
        (8, 8, {0: 0.1, 7: 0.054, 8: 0.038, 15: 0.07}),
        (10, 0, {0: 0.1, 9: 0.054}),
        (0, 10, {6: 0.038, 15: 0.07}),
        (4, 4, {3: 0.1, 12: 0.038}),
    ],
)
def test_motion_slows_towards_the_horizon(sky, water, rows):
    speeds = drifts(landscape(sky, water))[..., 0].abs().mean((0, 2))
    assert {row: speeds[row].item() for row in rows} == pytest.approx(rows, rel=0.05)


def test_speed_varies_gently_along_a_row():
    speeds = drifts(landscape(16, 0))[:, 0, :, 0].abs()
    assert 1.05 < (speeds.amax(1) / speeds.amin(1)).mean() < 1.2
    assert (speeds.log().diff().abs() < 0.04).all()
