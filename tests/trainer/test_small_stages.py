"""The small preset's stages learn, and each leaves the other parts alone."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

from camvig_core.models.depth.network import OUTPUTS, Reading
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.tokenizers.anchored import AnchoredConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.data.shards import TrainingData
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.run.muon import _orthogonalised
from camvig_trainer.scenes.rendered.source import RenderedSource
from camvig_trainer.stages import anchored, codec, transformer


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    source = RenderedSource(clips=6, held_out=1, furniture="", moving_share=0)
    clips = source.build(tmp_path_factory.mktemp("clips"), 0).train
    return TrainingData(clips, clips)


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = ModelConfig(AnchoredConfig(32, 1, 8, 2), transformer=TransformerConfig(32, 1, 1))
    return CamViG(config).requires_grad_(False)


@pytest.mark.parametrize(
    ("part", "task", "settings"),
    [
        ("codec", codec.CodecTask, codec.Settings()),
        ("tokenizer", anchored.AnchoredTask, anchored.Settings()),
        ("transformer", transformer.TransformerTask, transformer.Settings(0, cells=16)),
    ],
)
def test_a_stage_improves_its_own_part_alone(model, data, tmp_path, part, task, settings):
    before = {name: value.clone() for name, value in model.state_dict().items()}
    task = task(model, data, settings, 0)
    with torch.no_grad():
        untrained = task.validate()["error"]
    rate = 1e-5 if part == "codec" else 3e-3
    loop = LoopSettings(steps=12, batch=4, optimizer="muon", learning_rate=rate, warmup=0)
    assert train(task, loop, tmp_path).history[12]["error"] < 0.98 * untrained
    changed = [name for name, value in model.state_dict().items() if not value.equal(before[name])]
    assert {name.partition(".")[0] for name in changed} == {part}


def test_real_photos_teach_every_output(data, photo_folder, tmp_path):
    torch.manual_seed(0)
    config = ModelConfig(AnchoredConfig(32, 1, 8, 2, outputs=OUTPUTS))
    stills = PhotoSource(clips=4, held_out=1, path=str(photo_folder)).build(tmp_path, 0).stills
    settings = anchored.Settings(spread_weight=0.1)
    task = anchored.AnchoredTask(CamViG(config), replace(data, stills=stills), settings, 0)
    batch = task.batch(range(10))
    real = {name: value[~batch["exact"]] for name, value in batch.items()}
    before = task(real)
    train(task, LoopSettings(steps=15, batch=4, learning_rate=3e-3, warmup=0), tmp_path / "run")
    after = task(real)
    assert len(real["exact"]) == 4
    assert all(after[name] < 0.9 * before[name] for name in OUTPUTS[1:])


def test_flattening_a_scene_is_charged_as_spread(model, data):
    task = anchored.AnchoredTask(model, data, anchored.Settings(spread_weight=0.1), 0)
    batch = task.batch(range(2))
    truth = batch["disparity"]
    whole, flat = (
        task._disparity_losses(Reading(truth, F.avg_pool2d(found, 8), found), batch)
        for found in (truth, truth.lerp(truth.mean((2, 3), keepdim=True), 0.4))
    )
    assert whole["spread"].max() < 1e-5 and flat["spread"].min() > 0.2
    assert whole["value"].max() < 1e-5 < flat["value"].min()


def test_a_guess_teaches_detail_and_no_layout(model, data):
    task = anchored.AnchoredTask(model, data, anchored.Settings(guess_weight=1), 0)
    batch = task.batch(range(1))
    truth, across = batch["disparity"], torch.linspace(-0.3, 0.3, 128)

    def share_charged(error):
        reading = Reading(truth, F.avg_pool2d(truth + error, 8), truth + error)
        guess, exact = (
            task._disparity_losses(reading, batch | {"exact": torch.tensor([known])})
            for known in (False, True)
        )
        assert not guess["coarse"].any()
        return guess["value"] / exact["value"]

    assert share_charged(across) < 0.1 < 0.9 < share_charged(0.3 * (200 * across).sin())


def test_examples_come_in_the_set_mix_however_they_are_batched(model, data):
    task = transformer.TransformerTask(model, data, transformer.Settings(cells=8), 0)
    whole, tail = task.batch(range(200)), task.batch(range(190, 200))
    assert 0.62 < whole["has_camera"].float().mean() < 0.78
    assert all(torch.equal(whole[name][190:], tail[name]) for name in whole)


def test_muon_evens_out_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        _orthogonalised(torch.randn(64, 16) * torch.logspace(0, -1.5, 16))
    )
    assert 0.6 < values.min() <= values.max() < 1.3
