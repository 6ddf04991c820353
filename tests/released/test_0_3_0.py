"""Files that release 0.3.0 itself wrote. Never write them again with later code.

stored.tar.xz holds:
- `small.safetensors`, the toy model that 0.3.0 ended with when it ran recipe.toml unbroken;
- `run`, that recipe stopped after its first step, with clips of plain ramps;
- `scene.safetensors`, an orange block before sky and grass, and `last-frame.png`, which is what
  0.3.0 drew from it at the end of path.json;
- the stopped `mixtures` run of test_mixtures.py.
"""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from camvig_core import CameraPath, Scene
from camvig_core.models import checkpoint
from camvig_trainer import commands
from camvig_trainer.cli import UNFINISHED, main
from camvig_trainer.data.cache import source_folder
from camvig_trainer.data.photos import PhotoSource
from camvig_trainer.recipe import read_recipe
from camvig_trainer.run.snapshots import Progress
from camvig_trainer.stored import read_record, write_record

RELEASED = Path(__file__).with_name("0.3.0")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(RELEASED / "stored.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_a_checkpoint_gives_every_weight():
    loaded, stored = (
        checkpoint.load("small.safetensors").state_dict(),
        load_file("small.safetensors"),
    )
    ours, theirs = (sorted(w.numpy().tobytes() for w in each.values()) for each in (loaded, stored))
    assert ours == theirs


def test_a_path_keeps_its_orbit_and_lens():
    path = CameraPath.load(RELEASED / "path.json")
    assert np.degrees(np.arcsin(float(path.poses[-1, 0, 2]))) == pytest.approx(4)
    np.testing.assert_allclose(path.fov, [55] * 5)


def test_a_scene_draws_what_it_did():
    frames = Scene.load("scene.safetensors").render(CameraPath.load(RELEASED / "path.json")).frames
    drawn = torch.tensor(np.array(Image.open("last-frame.png"))) / 255
    assert (frames[-1] - drawn).abs().mean() < (frames[0] - drawn).abs().mean() / 3


def test_a_recipe_describes_the_model_that_it_did():
    recipe = read_recipe(RELEASED / "recipe.toml")
    assert recipe.model == checkpoint.load("small.safetensors").config


def test_a_dataset_of_photos_is_found_under_the_name_that_it_had():
    assert source_folder(Path(), "photos", PhotoSource(), 0).name == "photos-710e0e73a261"


def test_a_stopped_run_resumes_on_its_own_clips_to_the_end_that_it_had():
    assert main(["run", str(RELEASED / "recipe.toml"), "--out", "run"]) == 0
    assert len(list(Path("run/data").iterdir())) == 1
    ours, theirs = (checkpoint.load(it) for it in ("run/model.safetensors", "small.safetensors"))
    # The stage's loss has changed since, so its one remaining step of 1e-3 may go the other way.
    torch.testing.assert_close(
        ours.depth.state_dict(), theirs.depth.state_dict(), rtol=0, atol=2.1e-3
    )
    torch.testing.assert_close(ours.codec.state_dict(), theirs.codec.state_dict(), rtol=0, atol=0)
    assert ours.transformer.camera_trained


@pytest.mark.parametrize(
    ("name", "later"), [("gpu", [("continuation", 4000), ("camera", 40_000)]), ("depth-more", [])]
)
def test_a_stopped_run_resumes_by_the_name_of_a_recipe_that_has_changed_or_gone(name, later):
    status = main(["run", name, "--out", "run", "--minutes", "1e-9"])
    assert status == (UNFINISHED if later else 0)
    assert Progress.read(Path("run/stages/anchored")).is_finished(2)
    stages = read_record(Path("run/recipe.json"))["recipe"]["stage"]
    assert [(stage["name"], stage["steps"]) for stage in stages] == [("anchored", 2), *later]


def test_start_from_replaces_an_old_recipes_preset_and_its_defaults(monkeypatch):
    Path("old.toml").write_text('version = 1\npreset = "small"\n[[stage]]\nkind = "codec"')
    monkeypatch.setattr(commands, "_train", train := Mock())
    assert main(["run", "old.toml", "--start-from", "bundled", "--out", "new"]) == 0
    assert train.call_args.args[0].model == checkpoint.load().config


@pytest.mark.parametrize("change", [{"start_from": 3}, {"afresh": 3}, {"model.tokenizer.a": 1}])
def test_a_damaged_record_of_a_stage_is_refused_in_one_line(change, capsys):
    file = Path("run/stages/anchored/begun.json")
    write_record(file, read_record(file) | change)
    assert main(["run", "gpu", "--out", "run", "--minutes", "1e-9"]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def test_a_stopped_run_is_not_resumed_by_the_name_of_another_recipe(capsys):
    assert main(["run", "smoke", "--out", "run"]) == 1
    assert "another recipe" in capsys.readouterr().err
