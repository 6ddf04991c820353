"""Every CUDA path against the CPU, for `make test-gpu`. Under torchrun this is also the worker."""

import os
import subprocess
import sys
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch

from camvig_core import CameraPath, CamViGPipeline, Finish, Look, Sampling
from camvig_core.models.model import CamViG, ModelConfig, paper
from camvig_core.models.tokenizers.lfq import to_codes
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.tokenizers.open_magvit2.source import OpenMagvit2Config, pinned
from camvig_core.models.tokenizers.open_magvit2.tokenizer import OpenMagvit2Tokenizer
from camvig_core.models.transformer.decoding import Decoder
from camvig_core.models.transformer.model import Prompt
from camvig_core.models.transformer.sampling import sample
from camvig_core.render import renderer
from camvig_trainer.data.shards import Clip, TrainingData, write_shards
from camvig_trainer.run import parallel
from camvig_trainer.run.loop import LoopSettings, train
from camvig_trainer.scenes.capture import CaptureSource
from camvig_trainer.scenes.field.camera import render_field
from camvig_trainer.scenes.field.fit import FitSettings
from camvig_trainer.scenes.field.radiance import RadianceField
from camvig_trainer.scenes.splats import raster
from camvig_trainer.scenes.splats.gaussians import Gaussians
from camvig_trainer.stages import codec, magvit, transformer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
GPU = "cuda"
LOOP = LoopSettings(steps=6, batch=4, learning_rate=3e-3, warmup=0, validate_first=True)
STAGES = {
    "transformer": (transformer.TransformerTask, transformer.Settings()),
    "subsets": (transformer.TransformerTask, transformer.Settings(cells=48)),
    "magvit": (
        magvit.MagvitTask,
        magvit.Settings(32, 5, perceptual=0, penalty_every=2, discriminator_widths=(8, 8)),
    ),
    "codec": (codec.CodecTask, codec.Settings()),
}


def psnr(a, b):
    return float(
        -10 * (torch.as_tensor(a).cpu() - torch.as_tensor(b).cpu()).square().mean().log10()
    )


@contextmanager
def on_the_cpu():
    with mock.patch.object(
        parallel.World, "current", lambda: parallel.World(0, 1, torch.device("cpu"))
    ):
        yield


def toy_model():
    torch.manual_seed(0)
    small = replace(paper().transformer, width=64, layers=2, heads=2, gated_nearby=8)
    return CamViG(ModelConfig(MagvitConfig((8, 8), 1, 2), transformer=small)).requires_grad_(False)


def toy_data(folder):
    rng = torch.Generator().manual_seed(0)
    coarse = torch.randint(256, (2, 17, 4, 4, 3), generator=rng).byte()
    frames = coarse.repeat_interleave(32, 2).repeat_interleave(32, 3)
    camera = {"poses": torch.eye(4).repeat(17, 1, 1), "focal": torch.ones(17, 2)}
    photo, flow = torch.zeros(224, 224, 3).byte(), torch.zeros(5, 64, 64, 2)
    clips = write_shards(folder, 1, lambda _: [Clip(photo, f, flow, **camera) for f in frames])
    return TrainingData([clips], [clips])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return toy_data(tmp_path_factory.mktemp("clips"))


def task_of(stage, data):
    kind, settings = STAGES[stage]
    return kind(toy_model(), data, settings, 0)


def loss_of(task, device, bfloat16):
    batch = task.batch(range(8))
    batch = {k: v if k.startswith("host_") else v.to(device) for k, v in batch.items()}

    def step():
        with torch.autocast(torch.device(device).type, torch.bfloat16, bfloat16):
            loss = task(batch)["loss"]
        loss.backward()
        return loss.detach()

    return step


def gradient_of(task):
    gradients = (w.grad for w in task.parameters() if w.requires_grad)
    return torch.cat([parallel.full_tensor(g).flatten().float().cpu() for g in gradients])


@pytest.mark.parametrize(
    ("move", "amount", "finish"),
    [("right", 0.1, Finish()), ("forward", 0.4, Finish(look=Look(8), scene_motion=1))],
)
def test_the_pipeline_draws_the_same_frames(pipeline, photo, move, amount, finish):
    path, photo = CameraPath.move(move, amount, 3), photo[::2, ::2]
    found = CamViGPipeline.from_pretrained(device=GPU)(photo, path, finish=finish)
    expected = pipeline(photo, path, finish=finish)
    assert psnr(found.native, expected.native) > 35 and psnr(found.frames, expected.frames) > 30


def test_one_scene_gives_the_same_video_on_both_devices(pipeline, photo, monkeypatch):
    """Several batches pass through the same pinned memory while earlier frames are stored."""
    monkeypatch.setattr(renderer, "BATCH_PIXELS", 3 * 320 * 240)
    scene, path = pipeline.scene(photo), CameraPath.move("orbit_left", 5, 24)
    scene = replace(scene, motion=torch.full((16, 16, 2), 0.05))
    for finish in (
        Finish((320, 240), depth_frames=True),
        Finish((320, 240), 1, look=Look(6, shutter=180, stereo=1), depth_frames=True),
    ):
        found, expected = (
            replace(scene, device=torch.device(each)).render(path, finish) for each in (GPU, "cpu")
        )
        assert min(map(psnr, found.frames, expected.frames)) > 45
        assert psnr(found.revealed, expected.revealed) > 35
        assert psnr(found.depth_frames, expected.depth_frames) > 35


def test_the_cuda_graph_gives_the_cpus_states_and_the_same_tokens_as_eager_passes():
    here = toy_model().transformer
    there, video = deepcopy(here).to(GPU), torch.randint(2**18, (2, 4, 256))
    parts = video[:, 0].flip(0), torch.randn(2, 424, 4), torch.tensor([True, False])
    expected = here(Prompt(parts[0], None, *parts[1:]), video).flatten(1, 2)
    prompt = Prompt(parts[0].to(GPU), None, *(part.to(GPU) for part in parts[1:]))
    states = torch.zeros_like(expected)
    with torch.autocast(GPU, torch.float16):
        decoder = Decoder(there, prompt, fixed_shapes=True)
        while decoder.done < 1024:
            states[:, decoder.window] = decoder.step().float().cpu()
            decoder.accept(video.flatten(1)[:, decoder.window].to(GPU))
    torch.testing.assert_close(states, expected, atol=0.05, rtol=0)
    # Rounding may tip one sample, and all later ones then differ, so only the first are compared.
    graphed, eager = (sample(there, prompt, Sampling(1), 0, capture=on) for on in (True, False))
    assert torch.equal(graphed[:, 0, :32], eager[:, 0, :32])


def test_the_released_tokenizer_agrees_in_half_precision(released_tokenizer_file):
    config = pinned(OpenMagvit2Config(str(released_tokenizer_file)))
    here, there = OpenMagvit2Tokenizer(config), OpenMagvit2Tokenizer(config).to(GPU)
    clip = torch.rand(17, 64, 64, 3, generator=torch.Generator().manual_seed(0))
    expected, found = here.encode(clip), there.encode(clip.to(GPU))
    assert (to_codes(found.cpu()) != to_codes(expected)).float().mean() < 0.01
    assert torch.equal(there.encode(clip[:1].to(GPU)), found[:1])
    assert psnr(there.frames_of(expected.to(GPU)), here.frames_of(expected)) > 40


@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("stage", ["transformer", "subsets", "magvit"])
def test_a_step_gives_the_cpus_gradients_and_never_waits_for_the_host(data, stage, bfloat16):
    here, there = task_of(stage, data), task_of(stage, data).to(GPU)
    expected, step = loss_of(here, "cpu", False)(), loss_of(there, GPU, bfloat16)
    step()  # the first call may wait while kernels are chosen
    there.zero_grad()
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert float(found) == pytest.approx(float(expected), rel=0.03)
    assert torch.cosine_similarity(gradient_of(there), gradient_of(here), 0) > 0.95


@pytest.mark.parametrize(
    ("stage", "changes"),
    [
        ("transformer", {"precision": "bfloat16", "checkpoint_activations": True}),
        ("subsets", {"optimizer": "muon", "compile": False}),
        ("magvit", {"precision": "bfloat16", "checkpoint_activations": True}),
    ],
)
def test_a_stopped_and_resumed_run_learns_as_the_cpu_does(data, tmp_path, stage, changes):
    """By default the loop uses workers, pinned memory and, if there is a compiler, compiles."""
    loop = replace(LOOP, **changes)
    with on_the_cpu():
        cpu = train(task_of(stage, data), replace(loop, precision="float32"), tmp_path / "cpu")
    assert train(task_of(stage, data), loop, tmp_path / "gpu", deadline=0).step == 1
    gpu = train(task_of(stage, data), loop, tmp_path / "gpu")
    gains = [run.history[0]["error"] - run.history[6]["error"] for run in (gpu, cpu)]
    assert gains[1] > 0 and gains[0] == pytest.approx(gains[1], rel=0.3)


def test_a_codec_trained_on_the_gpu_gives_the_same_waveforms_on_the_cpu(data, tmp_path):
    task = task_of("codec", data)
    train(task, replace(LOOP, validate_first=False, batch=32), tmp_path)
    signal, decoded = task.batch(range(8))["signal"], []
    for each in (task.codec.requires_grad_(False), deepcopy(task.codec).cpu()):
        indices = each.quantiser.encode(each.latents(signal.to(each.quantiser.codebooks)))
        decoded.append(each.waveform(each.quantiser.vectors(indices).sum(2)))
    assert psnr(*decoded) > 40


def test_fsdp_in_mixed_precision_gives_the_cpus_gradients(tmp_path):
    processes = f"--nproc-per-node={min(2, torch.cuda.device_count())}"
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", processes, *loopback]
    interfaces = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*torchrun, __file__, tmp_path], env=os.environ | interfaces, check=True, timeout=200
    )


def check_fsdp(folder):
    """The loop shards only among several processes, so with one card the task is sharded here."""
    with parallel.joined() as world:
        data = toy_data(folder / "clips")
        here, there = task_of("transformer", data), task_of("transformer", data).to(world.device)
        parallel._shard(there, world, bfloat16=True)
        loss_of(here, "cpu", False)(), loss_of(there, world.device, True)()
        assert torch.cosine_similarity(gradient_of(there), gradient_of(here), 0) > 0.95
        loop = replace(LOOP, shard=True, precision="bfloat16", compile=False)
        history = train(task_of("transformer", data), loop, folder / "run").history
        assert history[6]["error"] < history[0]["error"]


def test_a_field_fitted_on_the_gpu_renders_the_same_on_the_cpu(tmp_path):
    source = CaptureSource(demo=True, fit=FitSettings(200, 1024, 48))
    renderer, survey = source.reconstruct(tmp_path, 0)
    here, cameras = RadianceField.load(tmp_path / "field.safetensors"), survey.cameras[:3]
    found = np.array([view.rgb for view in renderer(cameras, survey.focal[:3], 64)])
    expected = np.array([view.rgb for view in render_field(here, cameras, survey.focal[:3], 64)])
    assert expected.std() > 0.05 and psnr(found, expected) > 45


@pytest.mark.parametrize("gsplat", [False, True])
def test_splats_render_the_same(gsplat, monkeypatch):
    if gsplat and not raster.has_gsplat():
        pytest.skip("gsplat is not installed, or has no kernels")
    monkeypatch.setattr(raster, "has_gsplat", lambda: gsplat)
    torch.manual_seed(0)
    means, turns = torch.randn(200, 3) + torch.tensor([0, 0, 6]), torch.randn(200, 4)
    turns /= turns.norm(dim=1, keepdim=True)
    splats = Gaussians(
        means, turns, 0.3 * torch.rand(200, 3), torch.rand(200), torch.randn(200, 4, 3)
    )
    found, expected = (
        raster.render_splats(splats.to(device), 0.1, np.eye(4), np.ones(2), 32).rgb
        for device in (GPU, "cpu")
    )
    assert psnr(found, expected) > 40


if __name__ == "__main__":
    check_fsdp(Path(sys.argv[1]))
