import json
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core.camera.projection import camera_flow
from camvig_core.models.codec.signal import DIRECTIONS
from camvig_trainer.cli import main
from camvig_trainer.data.paths import straight_move
from camvig_trainer.experiments import mixes, trials
from camvig_trainer.recipe import SHIPPED
from camvig_trainer.stages import transformer


@pytest.fixture
def folders(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "FURNITURE", tmp_path / "none")  # plain shapes load at once
    return ["--out", str(tmp_path), "--cache", str(tmp_path_factory.getbasetemp() / "trials")]


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_each_move_is_told_from_its_exact_flow(direction):
    poses = torch.tensor(straight_move(direction)[0][[0, -1]]).float()
    disparity = torch.linspace(0.3, 1.7, 128)[:, None].expand(128, 128)
    flow = 128 * camera_flow(disparity, poses, torch.ones(2, 2))[-1].numpy()
    assert trials.direction_of(flow) == direction


def test_a_drifting_picture_is_not_scene_motion():
    flow = np.full((128, 128, 2), 3.0)
    assert trials.scene_motion(flow) == 0
    flow[:32, :, 0] += 4
    assert trials.scene_motion(flow) == 1


def test_the_bundled_model_beats_every_baseline(folders, tmp_path):
    assert main(["flow-error", *folders, "--videos", "3"]) == 0
    rows = json.loads((tmp_path / "flow-error.json").read_text())["conditions"]
    model, truth = rows.pop("the model"), rows.pop("the true video")
    assert (truth["total_flow_mse"], truth["right_direction"], len(rows)) == (0, 1, 3)
    assert all(row["total_flow_mse"] > 3 * model["total_flow_mse"] for row in rows.values())


def test_mixtures_trains_each_mix_from_one_pretraining(folders, tmp_path, monkeypatch):
    samplers = {module: Mock(wraps=module.sample) for module in (trials, transformer)}
    for module, sampler in samplers.items():
        monkeypatch.setattr(module, "sample", sampler)
    recipe = (SHIPPED / "mixtures.toml").read_text().split("[[data]]")[0]
    recipe += '[[data]]\nkind = "rendered"\nfurniture = ""\nclips = 6\nheld_out = 6\n'
    for keys in ('name = "first"\ncamera_share = 0\nbatch = 1', 'name = "last"\nbatch = 32'):
        recipe += f'[[stage]]\nkind = "transformer"\nsteps = 1\ncells = 4\nwarmup = 0\n{keys}\n'
    (tmp_path / "recipe.toml").write_text(recipe)
    assert main(["mixtures", str(tmp_path / "recipe.toml"), *folders, "--videos", "1"]) == 0
    stages = {folder.name for folder in (tmp_path / "stages").iterdir()}
    assert stages == {"first", "last-70", "last-80", "last-100"}
    curves = json.loads((tmp_path / "mixtures.json").read_text())["mixes"]
    assert len({curves[mix]["1"]["total_flow_mse"] for mix in mixes.MIXES}) == 3
    assert Image.open(tmp_path / "mixtures.png").width == 900
    for sampler in samplers.values():  # no validation may record a CUDA graph
        assert {call.kwargs.get("capture") for call in sampler.call_args_list} == {False}
