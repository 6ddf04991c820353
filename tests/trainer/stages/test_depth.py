"""The depth stage's targets and losses."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from camvig_core.image.raster import blur, centres, dilate, step_height
from camvig_core.models.depth.network import DepthConfig, Prediction
from camvig_core.models.model import CamViG, ModelConfig
from camvig_trainer.data.depth_examples import sharpened, with_range_of
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.stages.depth import DepthTask, Settings
from camvig_trainer.stages.depth_losses import curvature_loss, ramp_loss

X, Y = centres((128, 128))
RADIUS = (X - 0.5).hypot(Y - 0.5) / 0.35
DISC = (RADIUS < 1).float()


@pytest.fixture
def task(photo_folder, tmp_path, monkeypatch):
    """A task on photos alone, whose depth model says that red is near."""

    def colours(pixels):
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1).repeat(1, 1, 1, 512)

    teacher = Mock(metric=False, side_effect=lambda photo, _: photo[..., 0].round())
    monkeypatch.setattr("camvig_trainer.data.features._dino", lambda _: colours)
    monkeypatch.setattr(
        "camvig_trainer.data.photos.OutsideDepth", lambda _: Mock(to=lambda _: teacher)
    )
    source = PhotoSource(clips=4, held_out=2, path=str(photo_folder), depth_model="red")
    data = source.build(tmp_path / "photos", 0)
    torch.manual_seed(0)
    model = CamViG(ModelConfig(depth=DepthConfig(32, 1, 8, 2, "dinov2-small")))
    model.requires_grad_(False).depth.network.read_out.weight.normal_(0, 0.1)
    return DepthTask(model, data, Settings(teacher="self", spread_weight=0.1, guess_weight=1), 0)


def test_real_photos_teach_the_depth_models_shape_and_the_subject(task, tmp_path):
    batch = task.batch(range(4))
    marked = batch["subject"].any(3, True).any(2, True).expand_as(batch["subject"])
    near, subject = batch["disparity"][marked], batch["subject"][marked]
    assert torch.stack([near, subject]).corrcoef()[0, 1] > 0.5
    before = task(batch)
    train(task, LoopSettings(steps=15, batch=4, learning_rate=3e-3, warmup=0), tmp_path / "run")
    after = task(batch)
    assert all(after[name] < 0.9 * before[name] for name in ("loss", "subject"))


def test_flattening_a_scene_is_charged_as_spread(task):
    truth = (1 + DISC)[None, None]
    batch = task.batch(range(1)) | {"disparity": truth}
    whole = Prediction(truth, F.avg_pool2d(truth, 8), truth)
    flat = replace(whole, disparity=truth.lerp(truth.mean(), 0.4))
    assert task.losses(whole, batch)["spread"] < 1e-5 and task.losses(flat, batch)["spread"] > 0.2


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
    assert ramp_loss(misplaced[None, None], truth) == 0
    assert ramp_loss(soft[None, None], truth) > 1e-3


def test_sharpening_restores_an_outline_and_leaves_a_slope():
    truth = 0.4 * Y + 0.5 * DISC
    soft = blur(truth, 1.5)
    assert (sharpened(soft) - truth).abs().mean() < 0.5 * (soft - truth).abs().mean()
    assert (sharpened(Y) - Y)[8:-8].abs().max() < 1e-6


def test_a_pseudo_label_keeps_its_shape_and_takes_the_range_of_the_reference():
    assert (with_range_of(Y, 0.5 + 2 * X) - (0.5 + 2 * Y)).abs().max() < 1e-4
    assert with_range_of(-DISC, 0.1 + DISC).min() > 0
