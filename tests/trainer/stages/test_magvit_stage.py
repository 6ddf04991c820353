from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from camvig_core import CamViGError
from camvig_core.models.tokenizers.magvit import MagvitConfig, MagvitTokenizer
from camvig_trainer.data.shards import Clip, TrainingData, write_shards
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.stages.critics import _blur_pool
from camvig_trainer.stages.magvit import MagvitTask, Settings

SETTINGS = Settings(crop=16, frames=5, perceptual=0, discriminator_widths=(4, 4))


def task_on(folder, frames=17, **changes):
    torch.manual_seed(0)
    colours = torch.randint(256, (frames, 1, 2, 3), dtype=torch.uint8)[:1].repeat_interleave(64, 2)
    pixels = (
        colours.expand(frames, 128, 128, 3)
        if frames == 17
        else colours[:, :, ::2].expand(5, 64, 64, 3)
    )
    clip = Clip(torch.zeros(224, 224, 3).byte(), pixels, torch.zeros(5, 64, 64, 2))
    clips = write_shards(folder, 1, lambda _: [clip])
    model = SimpleNamespace(tokenizer=MagvitTokenizer(MagvitConfig((8,), 1, 0)))
    return MagvitTask(model, TrainingData([clips], [clips]), replace(SETTINGS, **changes), 0)


def test_each_loss_trains_its_own_networks_and_no_others(tmp_path):
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    ResNetModel(config).save_pretrained(tmp_path / "net")
    task = task_on(tmp_path, perceptual=0.1, perceptual_model=str(tmp_path / "net"))
    terms, reached = task(task.batch(range(2))), {}
    parts = dict(task.tokenizer.named_children()) | {"judge": task.discriminator}
    for name, term in terms.items():
        task.zero_grad()
        term.backward(retain_graph=True)
        reached[name] = {
            part
            for part, network in parts.items()
            if any(w.grad is not None and w.grad.any() for w in network.parameters())
        }
    assert reached == {
        "loss": {"encoder", "decoder", "judge"},
        **{
            name: {"encoder", "decoder"} for name in ("reconstruction", "perceptual", "adversarial")
        },
        **{name: {"encoder"} for name in ("commitment", "entropy")},
        **{name: {"judge"} for name in ("discrimination", "gradient_penalty")},
    }


def test_the_discriminator_joins_when_told(tmp_path):
    task = task_on(tmp_path, adversarial_after=2)
    assert task(task.batch(range(2)))["adversarial"] == 0
    assert task(task.batch(range(2, 4)))["adversarial"] > 0


def test_the_lazy_penalty_keeps_its_mean_however_a_batch_is_split(tmp_path):
    def penalty(task, *passes):
        return [task(task.batch(examples))["gradient_penalty"].item() for examples in passes]

    each = penalty(task_on(tmp_path, penalty_every=1), range(1), range(4, 5))
    lazy = task_on(tmp_path, penalty_every=4)
    assert penalty(lazy, range(8)) == pytest.approx([sum(each) / 2], rel=1e-4)
    split = penalty(lazy, range(1, 3), range(3, 5))
    assert split == pytest.approx([0, 2 * each[1]], rel=1e-4)


@pytest.mark.parametrize("shape", [(1, 8, 8), (5, 7, 2)])
def test_blur_pooling_is_a_strided_binomial_filter(shape):
    x, taps = torch.randn(2, 3, *shape), torch.tensor([0.25, 0.5, 0.25])
    kernel = (taps[:, None, None] * taps[:, None] * taps).expand(3, 1, 3, 3, 3)
    torch.testing.assert_close(_blur_pool(x), torch.conv3d(x, kernel, None, 2, 1, groups=3))


def test_training_with_a_discriminator_raises_the_psnr(tmp_path):
    settings = LoopSettings(steps=30, batch=2, learning_rate=0.01, warmup=0, validate_first=True)
    history = train(task_on(tmp_path), settings, tmp_path / "run").history
    assert history[30]["psnr"] > history[0]["psnr"] + 2


def test_key_frames_and_a_missing_network_are_refused(tmp_path):
    with pytest.raises(CamViGError, match="whole = true"):
        task_on(tmp_path / "keys", frames=5)
    with pytest.raises(CamViGError, match="perceptual = 0"):
        task_on(tmp_path / "whole", perceptual=1, perceptual_model=str(tmp_path))
