"""Stopped runs of `camvig-train mixtures`, written by releases 0.2.0 and 0.3.0 themselves.

Each ran its shipped recipe, cut to two steps a stage, with a toy checkpoint in place of its bundled
weights. `mixtures-next.safetensors` is the stopped stage's model as 0.3.0 finished it.
"""

import shlex
import shutil
from pathlib import Path

import pytest
from torch.nn.utils import parameters_to_vector

from camvig_core.models import checkpoint
from camvig_trainer.cli import UNFINISHED, main
from camvig_trainer.data.cache import content_digest
from camvig_trainer.experiments import mixes, trials
from camvig_trainer.run import kept

RELEASED = Path(__file__).parent
RESUME = ["mixtures", "--out", "mixtures", "--videos", "1", "--minutes", "1e-9"]


@pytest.fixture(autouse=True)
def shared_trials(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(trials, "FURNITURE", tmp_path / "none")
    shared = tmp_path_factory.getbasetemp() / "trials"
    monkeypatch.setattr(
        mixes, "load_trials", lambda _, *a, **k: trials.load_trials(shared, *a, **k)
    )


def assert_finished_as_0_3_0_did(stage):
    files = f"mixtures/stages/{stage}/model.safetensors", "mixtures-next.safetensors"
    ours, theirs = (
        parameters_to_vector(checkpoint.load(it).transformer.parameters()) for it in files
    )
    # A step is about 1e-3. Where a gradient is near zero, rounding decides its sign.
    assert ((ours - theirs).abs() < 1e-4).float().mean() > 0.99
    assert len(list(Path("mixtures/data").iterdir())) == 1


def test_a_run_in_its_first_stage_asks_for_its_bundled_weights_and_then_resumes(
    capsys, monkeypatch
):
    for archive in "mixtures.tar.xz", "stored.zip":
        shutil.unpack_archive(RELEASED / "0.2.0" / archive)
    bundled = Path("anchored.safetensors")
    monkeypatch.setitem(kept.RELEASED_WEIGHTS, content_digest([bundled]), "a374df2")
    assert main(RESUME) == 1
    command, _, target = capsys.readouterr().err.rpartition(" > ")
    assert command.endswith("git show a374df2:camvig_core/weights/camvig-small.safetensors")
    shutil.copy("magvit.safetensors", *shlex.split(target))
    assert main(RESUME) == 1
    shutil.copy(bundled, *shlex.split(target))
    assert main(RESUME) == UNFINISHED
    assert_finished_as_0_3_0_did("continuation")


def test_a_run_in_a_later_stage_needs_no_starting_weights():
    shutil.unpack_archive(RELEASED / "0.3.0" / "stored.tar.xz")
    for _ in range(2):  # the second time, from the recipe that the first has stored
        assert main(RESUME) == UNFINISHED
    assert_finished_as_0_3_0_did("camera-70")
    assert Path("mixtures/stages/camera-80/model.safetensors").exists()
