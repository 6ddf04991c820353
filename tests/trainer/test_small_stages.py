"""The small preset's stages learn, and each leaves the other parts alone."""

import pytest
import torch

from camvig_core.models.depth.network import DepthConfig
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.transformer.model import TransformerConfig
from camvig_trainer.data.shards import TrainingData
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.run.muon import _orthogonalised
from camvig_trainer.scenes.rendered.source import RenderedSource
from camvig_trainer.stages import codec, depth, transformer


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    source = RenderedSource(clips=6, held_out=1, furniture="", moving_share=0)
    clips = source.build(tmp_path_factory.mktemp("clips"), 0).train
    return TrainingData(clips, clips)


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = ModelConfig(
        depth=DepthConfig(32, 1, 8, 2, "dinov2-small"), transformer=TransformerConfig(32, 1, 1)
    )
    return CamViG(config).requires_grad_(False)


@pytest.mark.parametrize(
    ("part", "task", "settings"),
    [
        ("codec", codec.CodecTask, codec.Settings()),
        ("depth", depth.DepthTask, depth.Settings()),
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
