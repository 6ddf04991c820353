"""The depth stage's targets and losses."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from camvig_core.image.raster import blur, centres, dilate, step_height
from camvig_core.models.depth.network import DepthConfig, Prediction
from camvig_core.models.model import CamViG, ModelConfig
from camvig_trainer.data.depth_examples import DepthExamples
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.stages.depth import DepthTask, Settings
from camvig_trainer.stages.depth_losses import curvature_loss, ramp_loss
from camvig_trainer.stages.depth_targets import Targets, with_range_of

X, Y = centres((128, 128))
RADIUS = (X - 0.5).hypot(Y - 0.5) / 0.35
DISC = (RADIUS < 1).float()


@pytest.fixture
def data(photo_folder, tmp_path, monkeypatch):
    """Real photos alone, whose depth model says that red is near."""

    def colours(pixels):
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1).repeat(1, 1, 1, 512)

    teacher = Mock(metric=False, side_effect=lambda photo, _: photo[..., 0].round())
    monkeypatch.setattr("camvig_trainer.data.features._dino", lambda _: colours)
    monkeypatch.setattr(
        "camvig_trainer.data.photos.OutsideDepth", lambda _: Mock(to=lambda _: teacher)
    )
    source = PhotoSource(clips=4, held_out=2, path=str(photo_folder), depth_model="red")
    return source.build(tmp_path / "photos", 0)


def task_on(data, upsampling=8, **settings):
    torch.manual_seed(0)
    model = CamViG(
        ModelConfig(depth=DepthConfig(32, 1, 8, 2, "dinov2-small", upsampling=upsampling))
    )
    model.requires_grad_(False).depth.network.read_out.weight.normal_(0, 0.1)
    settings = Settings(teacher="self", spread_weight=0.1, guess_weight=1, **settings)
    return DepthTask(model, data, settings, 0).eval()


def targets_of(truth, exact=True):
    batch = {"labelled": torch.tensor([True])}
    batch |= dict.fromkeys(("disparity", "subject", "subject_weight"), truth[None, None])
    return Targets.of(batch | {"exact": torch.tensor([exact])}, None)


def predicted(disparity):
    return Prediction(disparity, F.avg_pool2d(disparity, 8), disparity)


@pytest.mark.parametrize(("upsampling", "zoom"), [(8, 1), (16, 1.5)])
def test_real_photos_teach_the_depth_models_shape_and_the_subject(data, tmp_path, upsampling, zoom):
    task = task_on(data, upsampling, zoom=zoom)
    batch = task.batch(range(4))
    before = task(batch)
    train(task, LoopSettings(steps=15, batch=4, learning_rate=3e-3, warmup=0), tmp_path / "run")
    after = task(batch)
    assert all(after[name] < 0.9 * before[name] for name in ("loss", "subject"))


@pytest.mark.parametrize("seed", range(4))
def test_a_crop_keeps_its_labels_on_their_pixels(data, seed):
    examples = DepthExamples(data.stills[0][0], DepthConfig(upsampling=16), grid=16, zoom=2)
    crop, whole = examples.read(seed, np.random.default_rng(seed)), examples.read(seed)
    assert not torch.equal(crop["photo"], whole["photo"])
    red = crop["photo"][..., 0] > 130
    assert (red == (crop["disparity"][0] > 0.5)).float().mean() > 0.98
    assert not (crop["subject"][0] > 200)[~dilate(red, 3)].any()


def test_flattening_a_scene_is_charged_as_spread(data):
    task, targets = task_on(data), targets_of(1 + DISC)
    truth = targets.disparity
    assert task.losses(predicted(truth), targets)["spread"] < 1e-5
    assert task.losses(predicted(truth.lerp(truth.mean(), 0.4)), targets)["spread"] > 0.2


def test_a_pole_that_a_pseudo_label_lacks_costs_far_less_than_one_that_a_render_lacks(data):
    task, pole = task_on(data), 0.3 * ((X - 0.1).abs() < 0.01)
    costs = []
    for exact in (True, False):
        targets = targets_of(1 + DISC, exact)
        costs.append(task.losses(predicted(targets.disparity + pole), targets)["slope"])
    assert 0 < costs[1] < 0.7 * costs[0]


@given(*[st.floats(-1, 1)] * 3)
def test_curvature_charges_a_missing_bulge_and_no_tilt_or_offset(across, down, offset):
    edges = dilate(step_height(DISC, 1) > 0.5, 1)[None, None]

    def loss(error):
        return curvature_loss(error[None, None], edges, torch.ones_like(edges))

    misplaced = DISC * (across * X + down * Y + offset)
    assert loss(misplaced) < 1e-5
    assert loss(misplaced + 0.1 * (1 - RADIUS**2).relu()) > 1e-3


def test_a_ramp_is_charged_and_a_step_in_the_wrong_place_is_not():
    truth = (0.5 * Y + DISC)[None, None]
    misplaced, soft = 0.5 * Y + DISC.roll(3, 1), blur(truth[0, 0], 2)
    assert ramp_loss(misplaced[None, None], truth, truth < 0) == 0
    assert ramp_loss(soft[None, None], truth, truth < 0) > 1e-3


def test_a_pseudo_labels_soft_outline_excuses_no_ramp():
    targets = targets_of(blur(1 + DISC, 1), exact=False)
    assert ramp_loss(targets.disparity, targets.disparity, targets.edges) > 1e-3
    assert not targets.edges[0, 0][(RADIUS - 1).abs() > 0.2].any()


def test_a_pseudo_label_keeps_its_shape_and_takes_the_range_of_the_reference():
    assert (with_range_of(Y, 0.5 + 2 * X) - (0.5 + 2 * Y)).abs().max() < 1e-4
    assert with_range_of(-DISC, 0.1 + DISC).min() > 0
