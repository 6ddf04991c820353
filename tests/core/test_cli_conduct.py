import os
import signal
from pathlib import Path

import pytest

from camvig_core import CamViGError, cli
from camvig_core.cli import evaluate, generate
from camvig_core.cli.conduct import stopping_like_ctrl_c
from camvig_core.video_file import write_video

GENERATE = "generate a.png --move left -o a.mp4"
hang_ups = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="Windows has none")


@pytest.mark.parametrize(
    ("line", "advice"),
    [(GENERATE, "Lower --top-k, or change --output."), ("eval a.mp4", "Drop --plot.")],
)
def test_advice_names_only_flags_of_the_running_command(monkeypatch, capsys, line, advice):
    def refuse(_):
        raise CamViGError("No.", "lower {top_k}", "set {no_flag}", "change {output}", "drop {plot}")

    for command in generate, evaluate:
        monkeypatch.setattr(command, "run", refuse)
    assert cli.main(line.split()) == 2
    assert capsys.readouterr().err == f"camvig: No. {advice}\n"


@pytest.mark.parametrize(
    "line",
    [
        f"{GENERATE} --move right",
        f"{GENERATE} --output=b.mp4",
        f"{GENERATE} --seed 0 --seed 1",
        "eval a.mp4 --reference b.mp4 --ref c.mp4",
    ],
)
def test_a_flag_given_twice_is_refused(capsys, line):
    assert cli.main(line.split()) == 2
    assert "is given twice" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--checkpoint", "--easing", "--loop"])
def test_an_empty_value_is_not_taken_for_the_default(capsys, flag):
    assert cli.main([*GENERATE.split(), flag, ""]) == 2
    assert f"{flag} is empty" in capsys.readouterr().err


@hang_ups
@pytest.mark.parametrize("nohup", [False, True])
def test_only_the_first_hang_up_interrupts_and_under_nohup_none(nohup):
    handler, interruptions = signal.SIG_IGN if nohup else signal.SIG_DFL, 0
    before = signal.signal(signal.SIGHUP, handler)
    with stopping_like_ctrl_c():
        for _ in range(2):
            try:
                signal.raise_signal(signal.SIGHUP)
            except KeyboardInterrupt:
                interruptions += 1
    assert signal.signal(signal.SIGHUP, before) == handler and interruptions == (not nohup)


@pytest.mark.skipif(os.name == "nt", reason="Windows tells of a closed pipe in another way")
def test_a_reader_that_leaves_early_is_no_failure(monkeypatch, tmp_path, texture):
    write_video(video := tmp_path / "a.mp4", [texture(64, 64)] * 3)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", pipe)
        assert cli.main(["eval", str(video), "--move", "still"]) == 0


@pytest.mark.parametrize("bad", ["--frames 0", "--fps 900", "--fov 200", "--amount 999"])
def test_a_bad_number_is_refused_by_its_flag(bad, tmp_path, capsys):
    photo = Path(__file__).parents[2] / "assets" / "coffee.jpg"
    line = ["generate", str(photo), "-o", str(tmp_path / "out.mp4"), "--move", "left"]
    assert cli.main([*line, *bad.split()]) == 2
    assert capsys.readouterr().err.endswith(f" Check {bad.split()[0]}.\n")
