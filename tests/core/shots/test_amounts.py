import numpy as np
import pytest
import torch

from camvig_core import Plan
from camvig_core.camera.moves import MOVES
from camvig_core.camera.pinhole import Cameras
from camvig_core.camera.pivot import pivot_at, seen_along
from camvig_core.scene.invented import SAFE_LOAD, Invented
from camvig_core.scene.survey import Survey
from camvig_core.shots.amounts import LEAST_SHARE
from camvig_core.shots.presets import PRESETS

from .surveys import field


def fence(near):
    """Six posts before a wall."""
    disparity = torch.ones(60, 120)
    disparity[10:, torch.arange(120) % 20 > 14] = near
    return Survey(2.0, disparity)


def test_an_automatic_amount_is_as_much_of_the_default_as_holds():
    plan = Plan(move="right", amount="auto")
    fits = [plan.fit(fence(near)) for near in (1, 1.3, 6)]
    flat, deep, deepest = (float(fit.path.poses[-1, 0, 3]) for fit in fits)
    assert (flat, deepest) == pytest.approx((0.1, 0.1 * LEAST_SHARE)) and deepest < deep < flat
    assert fits[1].amount == pytest.approx(deep) and fits[0].summary == "0.1 median depths"
    load = Invented.in_frames(Cameras.along(fits[1].path, 2.0), 55, fence(1.3)).load.max()
    assert 0.9 * SAFE_LOAD < load <= SAFE_LOAD


@pytest.mark.parametrize("preset", ["orbit", "sway", "circle"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_swing_goes_to_the_side_that_tears_less(preset, side):
    # Louvres that each end in a step on their right. Only a camera on the right sees behind them.
    louvres = 0.77 + 0.5 * (torch.arange(120) % 20 / 19).repeat(60, 1)
    survey = Survey(2.0, louvres.flip(1) if side == "right" else louvres)
    fit = Plan(preset, aim=(0.46, 0.5)).fit(survey)
    x = fit.path.poses[:, 0, 3] * (1 if side == "right" else -1)
    assert fit.side == side and side in fit.summary and x.max() > -1.5 * x.min()
    assert Plan(preset).fit(Survey.flat(2.0)).side is None


def test_an_amount_that_is_given_is_kept():
    fit = Plan("slide_right", amount=0.1).fit(fence(1.8))
    assert np.ptp(fit.path.arrays()[0][:, 0, 3]) == pytest.approx(0.1) and fit.amount is None


@pytest.mark.parametrize("source", [{"preset": x} for x in PRESETS] + [{"move": x} for x in MOVES])
def test_a_default_amount_moves_the_picture_alike_through_any_lens(source):
    def travel(fov):
        path = Plan(**source, fov=fov, frames=5).path_for(Survey(2.0, field(1.5)))
        points = [pivot_at(x, 0.3, 2.0, fov, depth) for x, depth in ((0.3, 2.0), (0.7, 0.7))]
        return np.ptp(seen_along(path, torch.tensor(points), 2.0).numpy(), axis=0).max()

    usual = travel(55)
    assert travel(17) == pytest.approx(usual, rel=0.25, abs=1e-6)  # a 120 mm lens
    assert 0.5 * usual - 1e-6 <= travel(84) <= 1.2 * usual + 1e-6  # a 20 mm one
