"""No tensor is left on the wrong device, as far as a machine with no GPU can tell."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from camvig_core import CameraPath, CamViGPipeline, DepthMap, Finish, Look, Sampling
from camvig_core.io.photo import read_photo
from camvig_core.models.model import CamViG, ModelConfig
from camvig_core.models.tokenizers.magvit import MagvitConfig
from camvig_core.models.transformer.model import TransformerConfig


def test_the_pipeline_runs_on_another_device():
    done = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def check_on(device):
    here, there = torch.ones(2), torch.ones(2, device=device)
    with pytest.raises(RuntimeError, match="two devices"):
        here + there
    with pytest.raises((RuntimeError, TypeError)):
        there.numpy()

    photo = read_photo(Path(__file__).parents[2] / "assets" / "coffee.jpg")[::10, ::10]
    pipeline, path = CamViGPipeline.from_pretrained(device="cpu"), CameraPath.move("right", 0.1, 2)
    expected = pipeline(photo, path)
    pipeline.model.to(device)
    found = pipeline(photo, path)
    assert (found.frames - expected.frames).abs().mean() < 2e-3
    assert (found.native - expected.native).abs().mean() < 2e-3

    finish = Finish((30, 30), 0.5, crop=True, depth=DepthMap(photo[..., 0]))
    two_segments = pipeline(
        photo, CameraPath.move("forward", 0.4, 2), 0, Sampling(guidance=2), finish
    )
    assert two_segments.frames.isfinite().all()

    scene = replace(pipeline.scene(photo), motion=torch.full((16, 16, 2), 0.1))
    found, expected = (
        replace(scene, device=each).render(path, Finish(scene_motion=4)).frames
        for each in (device, torch.device("cpu"))
    )
    assert (found - expected).abs().mean() < 2e-3

    cut_out = torch.dstack([photo, photo[..., 0]])
    finish = Finish(look=Look(8, None, None, 90, cut_out, None, 1), alpha=True, depth_frames=True)
    assert pipeline(cut_out, path, finish=finish).alpha.std() > 0.1

    by_token = TransformerConfig(16, 1, 1, "token", nearby=1)
    model = CamViG(ModelConfig(MagvitConfig((4, 4), 1, 2), transformer=by_token))
    pipeline = CamViGPipeline(model.to(device))
    assert pipeline.decode(pipeline.generate_tokens(photo), photo).frames.isfinite().all()


if __name__ == "__main__":
    from pretend_gpu import pretend_gpu

    with pretend_gpu() as pretended:
        check_on(pretended)
