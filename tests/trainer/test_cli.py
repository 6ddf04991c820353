"""What the command says when it cannot go on. None of this trains."""

import signal

import pytest
import torch

from camvig_core.video_file import write_video
from camvig_trainer import commands
from camvig_trainer.cli import main

RENDERED = '[[data]]\nkind = "rendered"\nfurniture = ""\nclips = 1\nheld_out = 1\n'
VIDEO = '[[data]]\nkind = "video"\npath = "still.mp4"\nclips = 1\nheld_out = 1\n'
CODEC = '[[stage]]\nkind = "codec"\nsteps = 1\n'


@pytest.fixture
def refusal(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "still.mp4", [torch.zeros(32, 32, 3)] * 40, 12)

    def refusal(recipe, *command):
        (tmp_path / "recipe.toml").write_text(recipe)
        assert main([*command, "recipe.toml", "--out", "run"]) == 1
        return capsys.readouterr().err

    return refusal


@pytest.mark.parametrize(
    ("preset", "data", "stage", "message"),
    [
        ("small", VIDEO, 'kind = "transformer"', "other than video"),
        ("small", VIDEO, 'kind = "anchored"', "other than video"),
        ("small", VIDEO + "fps = 1e-320\n", 'kind = "transformer"\ncamera_share = 0', "fps must"),
        ("small", RENDERED + "moving_share = 10\n", 'kind = "anchored"', "moving_share must"),
        ("paper", VIDEO, 'kind = "magvit"\nperceptual_model = "."', "perceptual_model"),
    ],
)
def test_a_later_stages_needs_are_checked_first(refusal, tmp_path, preset, data, stage, message):
    model = f'preset = "{preset}"\n[model.transformer]\nwidth = 16\n'
    assert message in refusal(f"{model}{data}{CODEC}[[stage]]\nsteps = 1\n{stage}", "run")
    assert not (tmp_path / "run").exists()


def test_a_file_that_is_not_the_released_tokenizer_is_refused_before_any_work(refusal, tmp_path):
    model = 'version = 2\npreset = "paper-base"\n[model.tokenizer]\nsource = "still.mp4"\n'
    stage = '[[stage]]\nkind = "transformer"\ncamera_share = 0'
    assert "not a Lightning checkpoint" in refusal(model + VIDEO + CODEC + stage, "run")
    assert not (tmp_path / "run").exists()


def test_a_full_disk_leaves_no_shard_and_the_next_run_works(refusal, tmp_path, full_disk):
    with full_disk(100_000):
        assert "too large" in refusal('preset = "small"\n' + VIDEO + CODEC, "data")
    assert not any(next(tmp_path.glob("run/data/*/train")).iterdir())
    assert main(["data", "recipe.toml", "--out", "run"]) == 0


def test_running_out_of_memory_is_one_line(refusal, monkeypatch):
    monkeypatch.setattr(commands, "run", lambda _: torch.empty(2**60, dtype=torch.uint8))
    assert "Out of memory" in refusal("", "run")


def test_a_refused_count_of_videos_does_not_bind_the_folder(refusal):
    recipe = f'preset = "small"\n{RENDERED}[[stage]]\nkind = "transformer"'
    for videos in ("0", "5000"):
        assert "take 1 to" in refusal(recipe, "mixtures", "--videos", videos)


@pytest.mark.parametrize("kind", ["codec", "anchored"])
def test_a_recipe_must_end_by_training_the_transformer(refusal, tmp_path, kind):
    stages = f'[[stage]]\nkind = "transformer"\n[[stage]]\nkind = "{kind}"'
    assert "no transformer stage follows" in refusal(f'preset = "small"\n{RENDERED}{stages}', "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("command", ["run", "mixtures"])
@pytest.mark.parametrize("marker", ['{"version": 1}', '{"version": 1, "kind": "run"}', "[]"])
def test_a_marker_does_not_make_a_model_ours(refusal, tmp_path, command, marker):
    (tmp_path / "run").mkdir()
    files = {"camvig.json": marker, "model.safetensors": "precious"}
    for name, text in files.items():
        (tmp_path / "run" / name).write_text(text)
    said = refusal(f'preset = "small"\n{RENDERED}[[stage]]\nkind = "transformer"', command)
    assert any(name in said for name in files)
    assert {file.name: file.read_text() for file in (tmp_path / "run").iterdir()} == files


def test_no_flag_is_ignored(capsys):
    with pytest.raises(SystemExit):
        main(["run", "smoke", "--out", "a", "--out", "b"])
    assert "--out is given twice" in capsys.readouterr().err
    assert main(["tune", "room.ply", "--out", "a", "--fit-steps", "9"]) == 1
    assert "--fit-steps goes with" in capsys.readouterr().err


def test_a_kill_unwinds_like_ctrl_c(monkeypatch):
    monkeypatch.setattr(commands, "run", lambda _: signal.raise_signal(signal.SIGTERM))
    assert main(["run", "smoke", "--out", "a"]) == 130
