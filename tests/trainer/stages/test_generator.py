"""The transformer's stage on real photos, with a stand-in for DINOv2 that sees only colour."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch import nn
from torch.nn import functional as F

from camvig_core.models.depth.dino import BACKBONES
from camvig_core.models.depth.model import DepthModel
from camvig_core.models.depth.network import DepthConfig
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_trainer.data.features import features_of
from camvig_trainer.data.pans import PanSource
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.data.shards import write_shards
from camvig_trainer.data.tokens import TokenisedClips
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.stages import surroundings
from camvig_trainer.stages.refit import refit_input
from camvig_trainer.stages.subsets import subset
from camvig_trainer.stages.transformer import Settings, TransformerTask

DEPTH = DepthConfig(32, 1, 8, 2, "dinov2-small")


class Colours(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.copies = BACKBONES[name].features // 3

    def forward(self, pixels):
        return F.avg_pool2d(pixels, 14).permute(0, 2, 3, 1).repeat(1, 1, 1, self.copies) - 0.5


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Blue sky over red land."""
    monkeypatch.setattr("camvig_trainer.data.features._dino", Colours)
    (folder := tmp_path / "photos").mkdir()
    for number in range(5):
        photo = np.zeros((100, 100, 3), np.uint8)
        photo[: 35 + 8 * number, :, 2] = photo[35 + 8 * number :, :, 0] = 255
        Image.fromarray(photo).save(folder / f"{number}.png")
    return folder


def test_living_clips_teach_the_sky_to_move_and_the_land_to_stay(photos, tmp_path):
    boxes = {"sky": [[0, 0, 1, 0.3]], "still": [[0, 0.75, 1, 1]]}
    labels = {"version": 1, "photos": {file.name: boxes for file in photos.iterdir()}}
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    stills = PhotoSource(clips=4, held_out=1, path=str(photos)).build(tmp_path / "stills", 0)
    pans = PanSource(clips=2, held_out=1, path=str(photos)).build(tmp_path / "pans", 0)
    torch.manual_seed(0)
    ways = {"camera": ("steering",), "photo": ("aligned", "features"), "modes": 3}
    model = CamViG(ModelConfig(depth=DEPTH, transformer=TransformerConfig(32, 1, 1, **ways)))
    settings = Settings(1, cells=16, living_share=0.9, labels=str(tmp_path / "labels.json"))
    task = TransformerTask(
        model.requires_grad_(False), replace(pans, photos=stills.photos), settings, 0
    )
    with torch.no_grad():
        assert task.validate()["stirred"] > 0.9
    loop = LoopSettings(steps=60, batch=4, learning_rate=2e-2, warmup=0, validate_every=60)
    figures = train(task, loop, tmp_path / "run").history[60]
    assert figures["alive"] > 0.8 and figures["stirred"] < 0.2


def test_video_with_no_depth_is_told_the_depth_networks(photos, tmp_path):
    pan = PanSource(clips=1, held_out=1, path=str(photos)).build(tmp_path, 0).train[0][0]
    video = replace(pan, nearness=None, poses=None, focal=None)
    model = CamViG(ModelConfig(depth=DEPTH)).requires_grad_(False)
    model.depth.network.read_out.weight.fill_(0.1)
    clips = TokenisedClips(write_shards(tmp_path / "video", 1, lambda _: [video]), model)
    assert torch.allclose(clips.cells(0), clips.anchor(0).cells, atol=1e-3)
    assert clips.cells(0)[:, 0].std() > 0


def test_each_border_is_told_what_lies_beyond_it_and_no_other():
    crop = torch.full((1, 96, 96, 3), 0.5)
    crop[0, 24:28, 84:88, 0] = 1  # right: the third cell down, the second one out
    crop[0, 12:16, 36:40, 2] = 0  # top: the sixth cell across, the first one out
    tints = surroundings.margins_of(crop)["tints"][0]
    assert (tints.abs() > 1e-3).nonzero().tolist() == [[1, 2, 1, 0], [2, 5, 0, 2]]


def test_the_surroundings_learn_to_continue_a_slope(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(4):
        ramp = np.linspace(0, 255, 100)[:, None, None] * np.ones((100, 3))
        Image.fromarray(ramp[:: (-1) ** number].astype(np.uint8)).save(folder / f"{number}.png")
    data = PhotoSource(clips=3, held_out=1, path=str(folder)).build(tmp_path / "stills", 0)
    torch.manual_seed(0)
    ways = TransformerConfig(16, 1, 1, photo=("aligned", "surroundings"))
    model = CamViG(ModelConfig(depth=DEPTH, transformer=ways)).requires_grad_(False)
    task = surroundings.SurroundingsTask(model, data, surroundings.Settings(), 0)
    loop = LoopSettings(steps=40, batch=4, learning_rate=3e-3, warmup=0, validate_every=40)
    assert train(task, loop, tmp_path / "run").history[40]["error"] < -1


def test_a_depth_network_says_the_same_after_a_change_of_backbone(photos, tmp_path):
    torch.manual_seed(0)
    old, new = (DepthModel(replace(DEPTH, backbone=name)) for name in BACKBONES)
    stills = PhotoSource(clips=2, held_out=1, path=str(photos)).build(tmp_path, 0).stills[0]
    refit_input(new, old, [stills[0]], 16)
    was, now = (
        x.network.project(features_of(stills[1].read(0, "photo"), x.config.backbone, 16))
        for x in (old, new)
    )
    assert (now - was).abs().max() < 0.02 * was.std()


@given(st.integers(1, 255), st.integers(0, 256), st.integers(0, 99))
def test_a_subset_favours_what_is_revealed_and_stands_for_the_whole(cells, count, seed):
    revealed = (torch.arange(256) < count).float().expand(4, -1)
    chosen = subset(revealed, cells, np.random.default_rng(seed))
    assert len(chosen["positions"].unique()) == cells
    assert (chosen["positions"] < count).sum() >= min(count, 2 * cells // 3)
    assert cells == 1 or abs(chosen["weights"].sum() - 256) < 1e-2
