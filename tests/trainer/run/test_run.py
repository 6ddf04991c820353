"""The command, end to end. All of it shares one run of the smoke recipe, and its clips."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline
from camvig_core.models import checkpoint
from camvig_trainer.cli import UNFINISHED, main
from camvig_trainer.recipe import SHIPPED
from camvig_trainer.run.folder import Run
from camvig_trainer.run.snapshots import Progress

SMOKE = (SHIPPED / "smoke.toml").read_text()
DATA = SMOKE[SMOKE.index("[[data]]") : SMOKE.index("[[stage]]")]
STAGE = """
[[stage]]
kind = "magvit"
name = "{name}"
steps = {steps}
batch = 2
crop = 16
frames = 5
perceptual = 0
discriminator_widths = [2]
validation_clips = 1
"""
END = '\n[[stage]]\nkind = "transformer"\nsteps = 1\nbatch = 2\ncells = 8\n'


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    assert main(["run", "smoke", "--out", str(folder)]) == 0
    return folder


@pytest.fixture
def command(smoke, tmp_path):
    """The arguments that train these stages further from the smoke run."""

    def command(stages, out="run", data=DATA, end=END):
        start = f"start_from = {json.dumps(str(smoke / 'model.safetensors'))}\n"
        (tmp_path / "recipe.toml").write_text(start + data + stages + end)
        folders = ["--out", str(tmp_path / out), "--cache", str(smoke / "data")]
        return ["run", str(tmp_path / "recipe.toml"), *folders]

    return command


def weights(folder):
    return checkpoint.load(folder / "model.safetensors").state_dict()


def test_smoke_ends_in_a_checkpoint_that_the_pipeline_runs(smoke):
    pipeline = CamViGPipeline.from_pretrained(smoke / "model.safetensors", device="cpu")
    photo = torch.rand(48, 64, 3)
    tokens = pipeline.generate_tokens(photo, CameraPath.move("left"), seed=0)
    assert pipeline.decode(tokens, photo).frames.shape == (17, 128, 128, 3)


def test_each_stage_changes_its_own_part_alone(smoke):
    stages = [weights(smoke / "stages" / name) for name in ("codec", "magvit", "camera")]
    for before, after, part in zip(stages, stages[1:], ("tokenizer", "transformer"), strict=False):
        changed = {key.split(".")[0] for key in before if not before[key].equal(after[key])}
        assert changed == {part}


def test_a_sheet_shows_the_clips(smoke, tmp_path):
    assert main(["sheet", str(smoke), "-o", str(tmp_path / "sheet.png"), "--rows", "3"]) == 0
    assert Image.open(tmp_path / "sheet.png").height == 3 * 128


def test_a_run_in_time_limited_steps_matches_an_unbroken_one(command, tmp_path):
    stages = STAGE.format(name="a", steps=2) + STAGE.format(name="b", steps=2)
    assert main(command(stages, "whole")) == 0
    statuses = [main([*command(stages), "--minutes", "1e-9"]) for _ in range(5)]
    assert statuses == [UNFINISHED] * 4 + [0]
    torch.testing.assert_close(
        weights(tmp_path / "run"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


def test_a_killed_run_matches_an_unbroken_one(command, tmp_path):
    stages = STAGE.format(name="a", steps=12) + "save_minutes = 0"
    folder = tmp_path / "run" / "stages" / "a"
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    launch = [sys.executable, "-m", "camvig_trainer", *command(stages)]
    with subprocess.Popen(launch, env=os.environ | threads) as process:
        while process.poll() is None and not (folder / "step-0000003").exists():
            time.sleep(0.002)
        process.kill()
    assert 0 < Progress.read(folder).step < 12
    assert main(command(stages)) == main(command(stages, "whole")) == 0
    torch.testing.assert_close(weights(tmp_path / "run"), weights(tmp_path / "whole"))


def test_a_changed_recipe_never_resumes_unnoticed(command, tmp_path, capsys):
    first, longer = (STAGE.format(name="a", steps=steps) for steps in (1, 2))
    second = STAGE.format(name="b", steps=1)
    assert main([*command(first), "--minutes", "1e-9"]) == UNFINISHED
    assert main(command(longer + second)) == 0
    assert "a.steps = 1, and now it is 2" in capsys.readouterr().out
    for stages, key in (
        (first + second, "a.steps"),
        (longer + second + "entropy = 0", "b.entropy"),
    ):
        assert main(command(stages)) == 1
        assert f"b was trained with {key} = " in capsys.readouterr().err
    assert main([*command(stages), "--accept-changes"]) == 0


def test_a_run_outlives_its_shipped_recipe_and_its_bundled_weights(command, tmp_path, monkeypatch):
    arguments = command(STAGE.format(name="a", steps=2), "whole")
    assert main(arguments) == 0
    start, rest = (tmp_path / "recipe.toml").read_text().split("\n", 1)
    bundled = Path(shutil.copy(json.loads(start.partition("=")[2]), tmp_path / "bundled"))
    (shipped := tmp_path / "mine.toml").write_text(f'start_from = "bundled"\n{rest}')
    monkeypatch.setattr("camvig_trainer.recipe.SHIPPED", tmp_path)
    monkeypatch.setattr(checkpoint, "BUNDLED", bundled)
    by_name = ["run", "mine", "--out", str(tmp_path / "run"), *arguments[-2:]]
    assert main([*by_name, "--minutes", "1e-9"]) == UNFINISHED
    shipped.unlink()
    bundled.write_text("a later release's")
    assert main(by_name) == 0
    torch.testing.assert_close(
        weights(tmp_path / "run"), weights(tmp_path / "whole"), rtol=0, atol=0
    )


def test_a_folder_in_use_or_with_another_model_is_left_alone(command, tmp_path, capsys):
    stages = STAGE.format(name="a", steps=1)
    with Run(tmp_path / "run").claim():
        assert main(command(stages)) == 1
    assert "Another camvig-train" in capsys.readouterr().err
    (tmp_path / "model.safetensors").write_text("precious")
    assert main(command(stages, ".")) == 1
    assert (tmp_path / "model.safetensors").read_text() == "precious"


def test_a_finished_model_is_replaced_only_by_its_own_recipe(command, tmp_path, capsys):
    def refusal(stages="", end=END):
        before = model.read_bytes()
        assert main(command(stages, end=end)) == 1 and model.read_bytes() == before
        return capsys.readouterr().err

    model, other = tmp_path / "run" / "model.safetensors", END + 'name = "other"\n'
    assert main(command("")) == main(command("")) == 0
    assert "no stage 'transformer'. Choose another --out" in refusal(end=other)
    assert main(command(END, end=other)) == 0
    assert "no stage 'other'" in refusal()
    shutil.rmtree(model.parent / "stages" / "other")
    assert "no stage 'other'" in refusal()
    assert main(command(END, end=other + "seed = 5")) == 0
    shutil.rmtree(model.parent / "stages")  # as one does, to free the snapshots' space
    assert "no stages folder" in refusal(END, end=other + "seed = 6")
    model.write_text("precious")
    assert "is not from a run here" in refusal(END, end=other + "seed = 5")


def test_bad_data_is_named_before_anything_is_made(command, tmp_path, capsys):
    (tmp_path / "torn.mp4").write_bytes(b"not a video")
    data = DATA + '[[data]]\nkind = "video"\npath = "torn.mp4"\n'
    assert main(command(STAGE.format(name="a", steps=1), data=data)) == 1
    assert "torn.mp4" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_tune_takes_a_capture_to_a_checkpoint(smoke, tmp_path, capsys, monkeypatch):
    capture = shutil.copytree(next(smoke.glob("data/capture-*/capture")), tmp_path / "my capture")
    small = (
        (SHIPPED / "tune.toml").read_text().replace("held_out = 32", "held_out = 1\nheight = 48")
    )
    small = small.replace("clips = ", "fit = { rays = 512, cells = 24 }\nclips = ")
    (tmp_path / "tune.toml").write_text(small)
    monkeypatch.setattr("camvig_trainer.recipe.SHIPPED", tmp_path)
    shared = [str(capture), "--out", str(capture / "run"), "--fit-steps", "60"]
    start = ["--start-from", str(smoke / "model.safetensors")]
    assert main(["tune", *shared, *start, "--clips", "1", "--steps", "4"]) == 0
    history = Progress.read(capture / "run" / "stages" / "tune").history
    assert history[4]["error"] < history[0]["error"]
    assert "dB on 2 held-out photos" in capsys.readouterr().out


def test_two_sharded_processes_write_the_checkpoint_that_one_does(command, tmp_path, torchrun):
    stages = STAGE.format(name="a", steps=2) + "shard = true\nentropy = 0\nadversarial_after = 1\n"
    stages += '[[stage]]\nkind = "transformer"\nsteps = 2\nbatch = 2\ncells = 8\nshard = true\n'
    torchrun("-m", "camvig_trainer", *command(stages, end=""))
    assert main(command(stages, "whole", end="")) == 0
    for name in ("a", "transformer"):
        two, one = (Progress.read(tmp_path / out / "stages" / name) for out in ("run", "whole"))
        assert two.history[2]["error"] == pytest.approx(one.history[2]["error"], rel=1e-3)
    torch.testing.assert_close(
        weights(tmp_path / "run"), weights(tmp_path / "whole"), rtol=0, atol=1e-4
    )
