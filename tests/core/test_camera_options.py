import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from camvig_core import CameraPath, cli
from camvig_core.camera.compose import shaken
from camvig_core.camera.poses import focal_of
from camvig_core.cli.camera_options import path_from
from camvig_core.cli.main import _parser
from camvig_core.metrics import evaluate
from camvig_core.video_file import write_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CameraPath.move("zoom_in", 2, frames=3).save("zoom.json")
    Path("far.chan").write_text("1 0 0 0 0 0 0\n9 8 0 0 0 0 0")
    Path("either.chan").write_text("1 0 0 0 0 0 0\n2 0 0 0 30 40 50")
    write_video("a.mp4", torch.zeros(3, 32, 32, 3))


def path_of(line):
    return path_from(_parser().parse_args(f"generate photo.png -o a.mp4 {line}".split()), 1.5)


def test_fov_replaces_a_files_lens_and_keeps_its_zoom():
    assert path_of("--path zoom.json").fov[0] == 55
    assert focal_of(path_of("--path zoom.json --fov 90").arrays()[1][::2]) == pytest.approx(
        [0.5, 1]
    )


def test_shake_keeps_its_pace_at_any_frame_rate():
    wanted = shaken(CameraPath.move("still"), 1, fps=60)
    assert_close(path_of("--move still --shake 1 --fps 60").poses, wanted.poses)


def test_no_fit_keeps_a_files_distances():
    assert path_of("--path far.chan --no-fit").fitted().poses[-1, 0, 3] == 8


@pytest.mark.parametrize("others", ["", "--frames 30", "--frames 7 --loop ping_pong --shake 1"])
def test_a_cut_draws_the_frames_that_the_whole_path_would(others):
    whole, cut = (path_of(f"--path far.chan {others} {end}") for end in ("", "--last-frame 4"))
    assert_close(cut.fitted().poses, whole.fitted().poses[:5])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--move left --camera 2", "--camera goes with --path"),
        ("--move left --rotation-order XYZ", "--rotation-order goes with --path"),
        ("--move still --amount 1", "takes no --amount"),
        ("--move still --easing ease_in", "takes no --easing"),
        ("--path zoom.json --strength 2", "--strength multiplies travel"),
        ("--keyframes 0:fov=40;2:fov=30 --fov 70", "--fov has no effect"),
        ("--move left --seed 1", "--seed goes with --shake"),
        ("--move left --fps 30", "--fps goes with --shake"),
        ("--path zoom.json --camera 2", "--camera is for ReCamMaster"),
        ("--path zoom.json --rotation-order XYZ", "--rotation-order is for .chan"),
        (
            "--path zoom.json --last-frame 3",
            "frames 0 to 2, so it cannot end at 3. Set --last-frame",
        ),
        ("--path either.chan", "Set --rotation-order to Nuke"),
        *(
            (f"--reference a.mp4 {flag} {value}", f"{flag} goes with")
            for flag, value in (("--fov", 1), ("--shake", 1), ("--loop", "circuit"))
        ),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(capsys, line, words):
    assert cli.main(f"eval a.mp4 {line}".split()) == 2
    assert words in capsys.readouterr().err


def test_eval_holds_no_more_for_a_longer_video(monkeypatch, capsys):
    monkeypatch.delattr(torch, "stack")  # whose memory tracemalloc would not see
    monkeypatch.setattr(evaluate.pictures, "flow_picture", lambda *_: None)
    picture = np.kron(np.random.default_rng(0).random((16, 16, 3)), np.ones((8, 8, 1)))
    peaks = []
    for count in 17, 17, 60:  # the first run also fills caches
        write_video("b.mp4", torch.from_numpy(picture).expand(count, -1, -1, -1))
        tracemalloc.start()
        assert cli.main(["eval", "b.mp4", "--move", "still"]) == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert "OBEYED" in capsys.readouterr().out
    assert peaks[2] - peaks[1] < 10 * picture.size
