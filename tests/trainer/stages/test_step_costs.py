"""What a CPU can count of a training step's cost on a GPU: operations, copies and host waits."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from torch.profiler import profile
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from camvig_core.models.model import CamViG, ModelConfig, paper
from camvig_core.models.tokenizers.magvit import MagvitConfig, ResidualBlock
from camvig_trainer.data.shards import Clip, TrainingData, write_shards
from camvig_trainer.stages import magvit, transformer

COPIES = ("_to_copy", "clone", "copy_", "cat", "replication_pad3d", "upsample_nearest3d")
# A value goes to the host, an output's shape depends on values, or a list goes to the device.
WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "_unique2", "lift_fresh")


class Costs(TorchDispatchMode):
    def __init__(self, on_host=()):
        super().__init__()
        self.calls, self.copied, self.waits = Counter(), Counter(), 0
        self.on_host = {id(tensor) for tensor in on_host}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result, name = operation(*args, **kwargs or {}), operation.overloadpacket.__name__
        self.calls[name] += not operation.is_view
        self.waits += name in WAITS and id(args[0]) not in self.on_host
        if name in COPIES:
            for tensor in tree_leaves(result):
                self.copied[tensor.dtype] += tensor.nbytes
        return result


def costs_of_a_step(task, examples):
    batch = task.batch(examples)
    with Costs(value for name, value in batch.items() if name.startswith("host_")) as costs:
        with torch.autocast("cpu", torch.bfloat16):
            loss = task(batch)["loss"]
        loss.backward()
    return costs


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    frames, camera = torch.zeros(17, 128, 128, 3).byte(), torch.eye(4).repeat(17, 1, 1)
    still = torch.zeros(224, 224, 3).byte(), frames, torch.zeros(5, 64, 64, 2)
    clip = Clip(*still, poses=camera, focal=torch.ones(17, 2))
    clips = write_shards(tmp_path_factory.mktemp("clips"), 1, lambda _: [clip])
    return TrainingData([clips], [clips])


def toy(tokenizer):
    small = replace(paper().transformer, width=16, layers=2, heads=2)
    return CamViG(ModelConfig(tokenizer, transformer=small)).requires_grad_(False)


def magvit_task(data, widths):
    settings = magvit.Settings(crop=16, frames=5, perceptual=0, discriminator_widths=widths)
    return magvit.MagvitTask(toy(MagvitConfig((8, 8, 8, 8), 1, 2, 8)), data, settings, 0)


def test_the_r1_penalty_makes_no_more_convolution_calls_for_more_channels(data):
    def calls(widths, examples):
        task = magvit_task(data, widths)
        with profile() as profiled:  # it also sees the calls that torch makes inside an operation
            task(task.batch(examples))["loss"].backward()
        return sum(event.name == "aten::convolution" for event in profiled.events())

    narrow, wide = calls((4, 4), range(2)), calls((32, 32), range(2))
    assert calls((4, 4), range(2, 4)) < narrow == wide <= 60


def test_a_magvit_step_never_waits_for_the_host(data):
    costs = costs_of_a_step(magvit_task(data, (4, 4)), range(2))
    assert costs.waits == 0
    assert costs.calls["replication_pad3d"] == costs.calls["upsample_nearest3d"] == 0
    assert costs.calls.total() < 1200


def test_a_causal_convolution_copies_its_input_once_and_in_half_precision():
    block = ResidualBlock(8, 2)
    x = torch.randn(2, 17, 32, 32, 8).bfloat16().movedim(-1, 1)
    with Costs() as costs, torch.autocast("cpu", torch.bfloat16):
        result = block(x)
    assert costs.copied.keys() == {torch.bfloat16}
    assert costs.copied.total() < 2 * (19 / 17 + 0.02) * x.nbytes  # two convolutions
    assert result.is_contiguous(memory_format=torch.channels_last_3d)


@pytest.mark.parametrize("cells", [256, 32])
def test_a_transformer_step_never_waits_for_the_host(data, cells):
    model, settings = toy(MagvitConfig((2,), 1, 0)), transformer.Settings(cells=cells)
    costs = costs_of_a_step(transformer.TransformerTask(model, data, settings, 0), range(2))
    assert costs.waits == 0
    assert costs.calls.total() < 500
