import json
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline, Shot, cli
from camvig_core.io.photo import write_picture
from camvig_core.video_reading import read_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    write_picture("photo.png", photo[::3, ::3][:133, :199])
    Path("notes.txt").write_text("hello")


@pytest.fixture
def loaded(monkeypatch, pipeline):
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline)


def camvig(line):
    return cli.main(line.split())


def test_generate_then_eval(loaded, capsys):
    assert camvig("generate photo.png --move pan_left --frames 5 -o a.mp4 --native n.gif") == 0
    assert read_video("a.mp4").shape == (5, 132, 198, 3)
    assert read_video("n.gif").shape == (17, 128, 128, 3)
    assert "frame/s" in capsys.readouterr().err
    for move, verdict in ("pan_left", "obeyed"), ("pan_right", "disobeyed"):
        assert camvig(f"eval a.mp4 --move {move} --reference a.mp4 --json --plot plot.png") == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["verdict"], found["total_flow_mse"]) == (verdict, 0)
    assert Path("plot.png").is_file()


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("--path path.chan --strength 0.5 --size 33x21", (3, 21, 33)),
        ("--path path.chan --frames 2 --size x20 --crop", (2, 20, 30)),
        ("--keyframes 3:x=0.1 --loop circuit --shake 0.2 --size 30x --depth d.npy", (4, 20, 30)),
    ],
)
def test_other_paths_and_sizes(loaded, capsys, options, shape):
    CameraPath.move("right", frames=3).save("path.chan")
    np.save("d.npy", np.arange(24).reshape(4, 6))
    assert camvig(f"generate photo.png {options} -q -o frames") == 0
    assert read_video("frames").shape[:3] == shape
    assert capsys.readouterr() == ("", "")


def test_a_single_pixel_gives_a_video(loaded):
    Image.new("L", (1, 1), 128).save("dot.png")
    assert camvig("generate dot.png --move forward --frames 2 -o a.mp4") == 0
    assert (read_video("a.mp4") - 0.5).abs().max() < 0.1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gone.jpg --move left", "gone.jpg: No such file"),
        ("notes.txt --move left", "not in a format"),
        ("photo.png --amount 0.1", "--amount goes with --move"),
        ("photo.png --move left --motion-mask photo.png", "--scene-motion is 0"),
        ("photo.png --move sideways", "Unknown move 'sideways'. Choose from: left"),
        ("photo.png --move left --amount nan", "not nan"),
        ("photo.png --move left --amount 1e9", "not 1e+09"),
        ("photo.png --move left --frames 0", "not 0"),
        ("photo.png --move left --frames many", "invalid int"),
        ("photo.png --move left --size 0x0", "1920x1080"),
        ("photo.png --move left --size 16000x16000", "megapixels"),
        ("photo.png --move left --fps 0", "frame rate"),
        ("photo.png --move left --fps 30 -o frames", "--fps has no effect"),
        ("photo.png --move left --loop twice", "Unknown loop"),
        ("photo.png --move left --device abacus", "no device"),
        ("photo.png --move left --depth notes.txt", "depth map"),
        ("photo.png --move left --metric-depth", "--depth"),
        ("photo.png --move left --native a.mp4", "would replace"),
        ("photo.png --move left -o a.avi", "name an .mp4"),
        ("photo.png --move left -o notes.txt/a.mp4", "not a folder"),
        ("photo.png --move left -o .", "holds other files"),
        ("photo.png --move left --checkpoint notes.txt", "not a safetensors"),
        ("photo.png --move left --checkpoint gone", "no checkpoint"),
        ("photo.png --move left --depth-model gone", "no depth model's folder"),
        ("photo.png --path notes.txt", "notes.txt"),
        ("photo.png --path notes.txt --amount 2", "--amount goes with --move"),
    ],
)
def test_refusals_are_one_line_and_come_before_the_work(monkeypatch, capsys, line, cause):
    monkeypatch.delattr(CamViGPipeline, "shoot")
    assert camvig(f"generate {line}" + " -o a.mp4" * (" -o " not in line)) == 2
    printed = capsys.readouterr()
    assert not printed.out and printed.err.count("\n") == 1 and cause in printed.err
    assert sorted(map(str, Path().iterdir())) == ["notes.txt", "photo.png"]


@pytest.mark.parametrize("line", ["", "eval a.mp4", "eval notes.txt --move left"])
def test_other_refusals(capsys, line):
    assert camvig(line) == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(2**58),
        lambda: np.empty(2**58),
        lambda: cv2.resize(np.ones((2, 2)), (2**29, 2**29)),
    ],
)
def test_running_out_of_memory_is_told_in_one_line(loaded, monkeypatch, capsys, allocate):
    monkeypatch.setattr(Shot, "__iter__", lambda _: allocate())
    assert camvig("generate photo.png --move left --size 32x -q -o a.mp4") == 2
    assert capsys.readouterr().err.startswith("camvig: Out of memory")
    assert not Path("a.mp4").exists() and not list(Path().glob(".*"))


@pytest.mark.parametrize(
    "stop", [it for it in signal.Signals if it.name[3:] in ("INT", "TERM", "HUP")]
)
def test_stopping_keeps_the_old_video(loaded, monkeypatch, capsys, stop):
    def stopped(shot):
        yield next(frames(shot))
        signal.raise_signal(stop)

    frames = Shot.__iter__
    monkeypatch.setattr(Shot, "__iter__", stopped)
    Path("a.mp4").write_text("old")
    # A shell starts background jobs with Ctrl-C ignored, and nohup with hang-ups.
    previous = signal.signal(
        stop, signal.default_int_handler if stop == signal.SIGINT else signal.SIG_DFL
    )
    assert camvig("generate photo.png --move left --size 32x -q -o a.mp4") == 130
    signal.signal(stop, previous)
    assert capsys.readouterr().err == "camvig: Stopped.\n"
    assert Path("a.mp4").read_text() == "old" and not list(Path().glob(".*"))
