import errno
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from camvig_core import CameraPath, CamViGError, CamViGPipeline, cli
from camvig_core.cli.job import Job, Take
from camvig_core.cli.reel import Reel
from camvig_core.errors import warn
from camvig_core.progress import ignore
from camvig_core.video_reading import read_video

RUN = "generate in --move right --frames 4 -o out"


@pytest.fixture(autouse=True)
def loads(tmp_path, monkeypatch, studio):
    """Two photos, and a list that grows with each loading of the model."""

    def shoot(photo, path, seed, sampling, finish, progress):
        return studio.scene(photo, path).shoot(path, finish)

    def load(checkpoint, **_):
        if checkpoint:
            raise CamViGError("No such weights.")
        cpu = torch.device("cpu")
        loads.append(SimpleNamespace(shoot=shoot, run_depth_networks=ignore, device=cpu))
        return loads[-1]

    loads = []
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", load)
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Image.new("RGB", (48, 32), "red").save("in/room2.png")
    Image.new("RGB", (16, 32), "blue").save("in/room10.JPG")
    Path("in/._room2.png").write_text("a Mac's")
    Path("in/notes.txt").write_text("hello")
    return loads


def camvig(line):
    return cli.main(line.split())


def times():
    return {file.name: file.stat().st_mtime_ns for file in Path("out").iterdir()}


def test_each_photo_gives_a_clip_and_a_bad_one_is_named(loads, capsys):
    Image.new("RGB", (16, 16), "lime").save("in/Room2.jpg")
    Path("in/broken.jpg").write_text("no")
    assert camvig(RUN) == 2 and len(loads) == 1
    printed = capsys.readouterr().err
    assert "photo/s" in printed and "camvig: broken.jpg: The photo" in printed
    assert printed.endswith("1 of 4 photos gave no clip: broken.jpg.\n")
    colours = {name: read_video(f"out/{name}").mean((0, 1, 2)).argmax() for name in times()}
    assert colours == {"room2.png.mp4": 0, "Room2.jpg.mp4": 1, "room10.mp4": 2}


def test_only_what_has_changed_is_made_again(loads, capsys):
    CameraPath.move("right", frames=2).save("path.json")
    run = "generate in --path path.json -o out"

    def remade(line):
        before = times()
        assert camvig(line) == 0
        return {name for name, time in times().items() if time != before[name]}

    assert camvig(run) == 0
    assert not remade(f"{run} -q --reel reel.mp4") and len(loads) == 1
    Image.new("RGB", (16, 16)).save("in/room2.png")
    assert remade(run) == {"room2.mp4"} and "in place of one" in capsys.readouterr().out
    assert len(remade(f"{run} --crop")) == 2
    CameraPath.move("left", frames=3).save("path.json")
    assert len(remade(f"{run} --crop")) == 2


def test_a_file_that_appears_during_the_run_is_left_alone(monkeypatch, capsys):
    def load(*arguments, load=CamViGPipeline.from_pretrained, **keys):
        Path("out/room10.mp4").write_text("mine")
        return load(*arguments, **keys)

    monkeypatch.setattr(CamViGPipeline, "from_pretrained", load)
    assert camvig(RUN) == 2 and "room10.mp4 is in the way" in capsys.readouterr().err
    assert Path("out/room10.mp4").read_bytes() == b"mine" and len(times()) == 2


def test_a_file_that_is_not_ours_is_left_alone(capsys):
    assert camvig(RUN) == 0
    edited = Path("out/room10.mp4").read_bytes().replace(b"isom", b"mp42", 1)
    Path("out/room10.mp4").write_bytes(edited)
    Path("out/room2.mp4").write_text("mine")
    before = times()
    assert camvig(f"{RUN} --crop") == 2 and times() == before
    assert capsys.readouterr().err.count("is in the way") == 2


def test_a_reel_dissolves_in_order_and_shows_another_shape_whole():
    assert camvig(f"{RUN} --reel reel.mp4 --fps 10 --dissolve 0.1") == 0
    reel = read_video("reel.mp4")
    wanted = torch.tensor([[1.0, 0, 0]] * 3 + [[0.5, 0, 0.5]] + [[0, 0, 1]] * 3)
    assert reel.shape == (7, 32, 48, 3) and (reel[:, 16, 24] - wanted).abs().max() < 0.05
    assert reel[-1, 16, 2].tolist() == pytest.approx([0, 0, 0.6], abs=0.05)


@given(st.lists(st.tuples(*[st.integers(1, 9)] * 3), min_size=1, max_size=4), st.integers(0, 6))
def test_a_reel_has_its_stated_length_and_never_goes_back(shapes, dissolve):
    clips = [np.full((*shape, 3), 60 * number, np.uint8) for number, shape in enumerate(shapes)]
    reel = Reel(clips, dissolve)
    frames = torch.stack(list(reel))
    assert frames.shape == (len(reel), *reel.shape, 3)
    brightest = frames.flatten(1).amax(1).tolist()
    assert brightest[0] == 0 and brightest[-1] == clips[-1].max()
    assert len({shape[1:] for shape in shapes}) > 1 or brightest == sorted(brightest)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in -o out --amount nan", "not nan"),
        ("in -o out --checkpoint gone", "No such weights"),
        ("in -o out --depth in/room2.png", "--depth goes with one photo"),
        ("in -o all.mp4", "--reel"),
        ("in -o in/notes.txt/", "not a folder"),
        ("in -o out --reel out/room2.mp4", "would replace"),
        ("in -o out --reel a.avi", "name an .mp4"),
        ("in -o out --reel a.mp4 --dissolve -1", "--dissolve"),
        ("in -o out --reel a.mp4 --frames 10001", "at most 10000 frames"),
        ("in -o out --dissolve 1", "goes with --reel"),
        ("in/room2.png -o a.mp4 --reel b.mp4", "goes with a folder"),
        (". -o out", "holds no photos"),
    ],
)
def test_what_is_wrong_for_every_photo_is_refused_once(loads, capsys, line, cause):
    assert camvig(f"generate {line} --move left") == 2
    printed = capsys.readouterr().err
    assert cause in printed and printed.count("\n") == 1
    assert not loads and list(Path().iterdir()) == [Path("in")]


def test_a_ratio_gives_every_photo_one_size():
    assert camvig("generate in --move right --frames 1 --size 1:10 -o out") == 0
    assert {read_video(clip).shape[1:3] for clip in Path("out").iterdir()} == {(1280, 128)}


@pytest.mark.parametrize(
    ("option", "name"), [("--path", "a.chan"), ("--move left --overlay", "a.bmp")]
)
def test_inputs_of_one_size_and_date_are_told_apart(capsys, option, name):
    for number, date, told in (1, 0, "Wrote"), (2, 0, "Wrote"), (2, 99, "Kept"):
        Path("a.chan").write_text(f"1 0 0 0 0 0 0\n2 0 0 0 0 {number} 0")
        Image.new("RGB", (4, 4), number).save("a.bmp")
        os.utime(name, (date, date))
        assert camvig(f"generate in {option} {name} --frames 2 -o out") == 0
        assert capsys.readouterr().out.count(told) == 2


def test_a_second_run_into_one_folder_is_refused(monkeypatch, capsys):
    def load(*arguments, load=CamViGPipeline.from_pretrained, **keys):
        monkeypatch.setattr(CamViGPipeline, "from_pretrained", load)
        statuses.append(camvig(f"{RUN} --crop"))
        return load(*arguments, **keys)

    statuses = []
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", load)
    assert camvig(RUN) == 0 and statuses == [2] and len(times()) == 2
    assert "Another camvig is writing clips to out" in capsys.readouterr().err
    assert camvig(f"{RUN} --crop") == 0


@pytest.mark.parametrize("reel", ["reel.webp", "reel.gif"])
def test_a_reel_among_the_photos_is_no_photo_and_skipped_pictures_are_named(capsys, reel):
    for name in "raw.DNG", "layers.psd":
        Path("in", name).touch()
    run = "generate in --move right --frames 4 -o in"
    assert [camvig(line) for line in (*[f"{run} --reel in/{reel}"] * 2, run)] == [0, 0, 0]
    assert sorted(clip.name for clip in Path("in").glob("*.mp4")) == ["room10.mp4", "room2.mp4"]
    printed = capsys.readouterr().err
    assert all(f"Skipped {name}" in printed for name in (reel, "raw.DNG", "layers.psd"))
    assert camvig(f"generate in/{reel} --move right --frames 2 -o direct.mp4") == 0


def test_a_warning_names_each_photo_that_it_is_for(studio, monkeypatch, capsys):
    def scene(*arguments, scene=studio.scene):
        warn("Too far.")
        return scene(*arguments)

    monkeypatch.setattr(studio, "scene", scene)
    assert camvig(f"{RUN} -q") == 0
    assert capsys.readouterr().err == "camvig: room2.png: Too far.\ncamvig: room10.JPG: Too far.\n"


def test_a_full_disk_names_the_clip_and_not_its_draft(monkeypatch, capsys):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No room")

    monkeypatch.setattr(av, "open", full)
    assert camvig(f"{RUN} -q") == 2
    assert f"Cannot write {Path('out/room2.mp4')}: No room." in capsys.readouterr().err


@pytest.mark.usefixtures("three_threads")
def test_the_next_scene_is_built_while_a_clip_is_written_and_ctrl_c_stops_both(monkeypatch):
    building, stopped, prepared = threading.Event(), [], []

    def prepare(job, load, progress, prepare=Job.prepare):
        if not prepared:
            prepared.append(job)
            return prepare(job, load, progress)
        building.set()
        with pytest.raises(KeyboardInterrupt):
            for _ in range(3000):
                progress(0, 1)
                time.sleep(0.01)
        stopped.append(job)

    def write(*_):
        assert building.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr(Job, "prepare", prepare)
    monkeypatch.setattr(Take, "write", write)
    assert camvig(RUN) == 130 and stopped and not Path("out").exists()


@pytest.mark.usefixtures("three_threads")
def test_depth_runs_once_a_photo_on_every_thread_and_may_fail(pipeline, monkeypatch, capsys):
    fresh, threads = CamViGPipeline(pipeline.model, pipeline.inpainter), []

    def anchor(pixels, anchor=pipeline.model.anchor):
        threads.append(torch.get_num_threads())
        if len(threads) == 2:
            raise MemoryError
        return anchor(pixels)

    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: fresh)
    monkeypatch.setattr(pipeline.model, "anchor", anchor)
    Image.new("RGB", (48, 32), "lime").save("in/room3.png")
    assert camvig(RUN) == 2 and threads == [3, 3, 3]
    assert sorted(times()) == ["room10.mp4", "room2.mp4"]
    assert "1 of 3 photos gave no clip: room3.png" in capsys.readouterr().err
