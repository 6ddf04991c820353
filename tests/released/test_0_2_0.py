"""Files that release 0.2.0 itself wrote. Never write them again with later code.

stored.zip holds a toy checkpoint of each tokenizer kind, a field with one orange wall, and `run`:
recipe.toml stopped after its first step, with clips of plain ramps. The MAGVIT checkpoint is what
0.2.0 ended with when it ran that recipe unbroken.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from camvig_core import CameraPath
from camvig_core.models import checkpoint
from camvig_core.models.transformer.migration import migrate_name
from camvig_trainer.cli import UNFINISHED, main
from camvig_trainer.data.shards import ClipSet
from camvig_trainer.recipe import parse_recipe, read_recipe
from camvig_trainer.run.snapshots import Progress
from camvig_trainer.scenes.field.radiance import RadianceField
from camvig_trainer.stored import read_record

RELEASED = Path(__file__).with_name("0.2.0")


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch):
    shutil.unpack_archive(RELEASED / "stored.zip", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("file", ["anchored.safetensors", "magvit.safetensors"])
def test_a_checkpoint_gives_every_weight(file):
    stored = {
        k.replace("tokenizer.reader.", "depth.network."): v for k, v in load_file(file).items()
    }
    stored = {migrate_name(name): weight for name, weight in stored.items()}
    torch.testing.assert_close(checkpoint.load(file).state_dict(), stored, rtol=0, atol=0)


def test_a_path_keeps_its_travel_and_lens():
    path, made = CameraPath.load(RELEASED / "path.json"), np.tile(np.eye(4), (5, 1, 1))
    made[:, 0, 3] = np.linspace(0, 0.05, 5)
    np.testing.assert_allclose(path.poses, made, atol=1e-7)
    np.testing.assert_allclose(path.fov, 60)


def test_a_recipe_describes_the_model_that_it_did():
    recipe = read_recipe(RELEASED / "recipe.toml")
    assert recipe.model == checkpoint.load("magvit.safetensors").config
    assert [(it.kind, it.loop.steps) for it in recipe.stages] == [("codec", 3), ("transformer", 1)]


def test_a_dataset_gives_every_part_of_its_clip():
    (clip,) = ClipSet(next(Path("run/data").glob("*/train")))
    assert clip.photo[9, 100].tolist() == [100, 110, 120]
    assert clip.frames[16, 9, 100].tolist() == [116, 126, 136]
    assert (clip.flow == -0.125).all() and (clip.nearness == 1).all() and (clip.focal == 1).all()
    assert clip.poses[16, 0, 3] == 0.125


def test_a_field_shows_what_it_did():
    rgb, depth = RadianceField.load(Path("field.safetensors")).look(
        torch.zeros(1, 3), torch.tensor([[0.0, 0, 1]])
    )
    assert [*rgb[0].tolist(), depth.item()] == pytest.approx([0.881, 0.5, 0.119, 0.469], abs=1e-3)


def test_a_stopped_run_resumes_on_its_own_clips_to_the_end_that_it_had():
    assert Progress.read(Path("run/stages/codec")).step == 1
    assert main(["run", str(RELEASED / "recipe.toml"), "--out", "run"]) == 0
    assert len(list(Path("run/data").iterdir())) == 1
    error = Progress.read(Path("run/stages/transformer")).history[1]["error"]
    assert error == pytest.approx(13.14, abs=0.02)
    ours, theirs = (checkpoint.load(it) for it in ("run/model.safetensors", "magvit.safetensors"))
    torch.testing.assert_close(
        ours.codec.encoder.state_dict(), theirs.codec.encoder.state_dict(), rtol=0, atol=2e-4
    )


def test_a_stopped_run_with_no_transformer_stage_may_finish(capsys):
    text = (RELEASED / "recipe.toml").read_text()
    Path("codec.toml").write_text(text.rpartition("[[stage]]")[0])
    assert main(["run", "codec.toml", "--out", "run"]) == 0
    assert "no transformer stage follows" in capsys.readouterr().out


def test_a_stopped_run_resumes_by_a_shipped_name_with_the_model_that_it_began_with():
    assert main(["run", "paper-small", "--out", "run", "--minutes", "1e-9"]) == UNFINISHED
    assert Progress.read(Path("run/stages/codec")).step == 2
    kept = read_record(Path("run/recipe.json"))["recipe"]
    assert parse_recipe(kept, Path()).model == checkpoint.load("magvit.safetensors").config
    assert [stage["name"] for stage in kept["stage"]][1:] == ["magvit", "continuation", "camera"]
