"""The depth model beside the tokenizer, with a stand-in for DINOv2 that sees only colour.

Release 0.3.0 wrote both files in `released`; never write them again with later code.
every-head.safetensors is a toy checkpoint of format 2, with random weights and all four outputs.
anchors.npz holds what 0.3.0 gave for the figures in `results`.
"""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.depth_estimate import MAX_RANGE, limit_range
from camvig_core.image.raster import centres, dilate, erode
from camvig_core.models import checkpoint
from camvig_core.models.depth.dino import BACKBONES
from camvig_core.models.depth.network import DepthConfig, DepthNetwork
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.tokenizers.anchored import AnchoredConfig
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_core.models.transformer.sampling import Sampling

RELEASED = Path(__file__).with_name("released")
VERSION_1 = Path(__file__).parents[3] / "released" / "0.2.0" / "stored.zip"
X, Y = centres((60, 90))
PHOTO = torch.stack([X, Y, ((X - 0.4).hypot(Y - 0.5) < 0.25).float()], -1)
TRANSFORMER = TransformerConfig(16, 1, 1)


class Colours(nn.Module):
    def __init__(self, folder, name):
        super().__init__()
        self.features, self.grids = BACKBONES[name].features, []

    def forward(self, pixels):
        self.grids.append(pixels.shape[2] // 14)
        mixing = torch.arange(3.0 * self.features).sin().view(3, -1)
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1) @ mixing


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr("camvig_core.models.depth.model.Dino", Colours)


def tiny(cells):
    torch.manual_seed(0)
    depth = DepthConfig(32, 1, 8, 2, "dinov2-small", depth_grid=20)
    config = ModelConfig(AnchoredConfig(cells), transformer=TRANSFORMER, depth=depth)
    model = CamViG(config).requires_grad_(False)
    model.depth.network.read_out.weight.normal_()
    model.depth.network.read_out.bias.fill_(3)
    return model


def results(model, anchor):
    model.transformer.camera_trained.fill_(True)
    camera = model.camera_tokens(CameraPath.move("right"), 1.5)
    tokens = model.generate(anchor, camera, Sampling(temperature=0), 0)
    return {"cells": anchor.cells, "guide": anchor.guide[::4, ::4], "tokens": tokens}


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_checkpoint_keeps_its_depth_network_and_its_tokens(version, tmp_path):
    with zipfile.ZipFile(VERSION_1) as archive:
        files = (
            archive.extract("anchored.safetensors", tmp_path),
            RELEASED / "every-head.safetensors",
        )
    checkpoint.save(checkpoint.load(files[version - 1]), tmp_path / "again")
    model = checkpoint.load(tmp_path / "again").requires_grad_(False)
    found = results(model, model.anchor(PHOTO))
    stored = np.load(RELEASED / "anchors.npz")
    expected = {name: stored[f"{version}.False.{name}"] for name in found}
    assert expected["cells"][:, 0].std() > 0.01
    for name in ("cells", "guide"):
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)
    # Another processor's rounding may tip a value that lies on the edge of a bin.
    assert (found["tokens"].numpy() != expected["tokens"]).mean() < 0.01


@pytest.mark.parametrize("cells", ["summary", "disparity"])
def test_the_transformer_is_told_a_median_disparity_of_one(cells):
    model = tiny(cells)
    told = model.anchor(PHOTO).cells
    offsets = model.depth.network.read_out(told) if cells == "summary" else told[:, 0]
    assert abs(offsets.median()) < 0.1 * offsets.std()


@pytest.mark.parametrize(("cells", "grids"), [("disparity", [20]), ("summary", [20, 16])])
def test_dinov2_runs_once_a_photo_and_again_only_for_a_summary(cells, grids):
    pipeline = CamViGPipeline(tiny(cells))
    pipeline.survey(PHOTO), pipeline.generate_tokens(PHOTO)
    assert pipeline.depth is pipeline.model.depth and pipeline.depth.dino.grids == grids


def test_the_estimate_has_a_median_of_one_and_no_limit_on_its_range():
    model = tiny("disparity")
    model.depth.network.read_out.weight.mul_(-10)
    estimate = model.depth(PHOTO)
    assert estimate.disparity.median() == 1 and estimate.disparity.min() >= 0
    assert estimate.disparity.quantile(0.98) - estimate.disparity.quantile(0.02) > MAX_RANGE
    assert estimate.disparity.equal(model.anchor(PHOTO).depth.disparity)
    assert estimate.subject.shape == (160, 160)


@given(st.integers(0, 1000))
def test_the_last_doubling_moves_outlines_and_never_overshoots(seed):
    torch.manual_seed(seed)
    doubling = DepthNetwork(DepthConfig(32, 1, 8, 2, upsampling=16)).requires_grad_(False).outlines
    step = 1 + (torch.arange(24) > 11).float().expand(1, 1, 24, 24)
    guides = torch.randn(1, 8, 12, 12), torch.randn(1, 3, 48, 48)
    plain = doubling(step, *guides)[0, 0]
    assert plain.equal(F.interpolate(step, scale_factor=2, mode="bilinear")[0, 0])
    doubling.shares.weight.normal_(0, 10)
    moved = doubling(step, *guides)[0, 0]
    assert (moved - plain).abs().max() > 0.5
    assert (moved <= dilate(plain, 5)).all() and (moved >= erode(plain, 5)).all()


def test_a_magvit_checkpoint_borrows_the_bundled_network_and_loads_dinov2_when_asked(tmp_path):
    model = CamViG(ModelConfig(MagvitConfig((4, 4), 1, 2), transformer=TRANSFORMER))
    checkpoint.save(model, tmp_path / "magvit")
    pipeline = CamViGPipeline.from_pretrained(tmp_path / "magvit", device="cpu")
    pipeline.encode(PHOTO[None])
    assert pipeline.depth.dino is None and pipeline.depth in list(pipeline.networks)
    bundled = CamViGPipeline(checkpoint.load().requires_grad_(False))
    assert pipeline.survey(PHOTO).disparity.equal(bundled.survey(PHOTO).disparity)


@given(st.floats(0.1, 20), st.floats(0, 5))
def test_limiting_the_range_scales_the_whole_map_alike(slope, step):
    disparity = 1 + slope * Y + step * PHOTO[..., 2]
    limited = limit_range(disparity)
    assert limited.median() == 1
    assert limited.quantile(0.98) - limited.quantile(0.02) <= MAX_RANGE + 1e-4
    assert torch.stack([limited, disparity]).flatten(1).corrcoef()[0, 1] > 0.9999
