import os
from pathlib import Path

import pytest
import torch
from PIL import Image

from camvig_core import CamViGError
from camvig_core.video_file import check_output, write_video

DARK, LIGHT = torch.zeros(3, 4, 6, 3), torch.ones(2, 4, 6, 3)
TWO = ["frame_00000.png", "frame_00001.png"]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder="out"):
    return {file.name: file.read_bytes() for file in sorted(Path(folder).iterdir())}


@pytest.mark.parametrize(
    "change",
    [
        lambda: Image.new("RGB", (6, 4)).save("out/frame_00001.png"),
        lambda: Image.new("RGB", (6, 4)).save("out/Frame_00099.PNG"),
        lambda: Path("out/frame_00001.png").rename("out/frame_00007.png"),
        lambda: Path("out/frame_00001.png").write_bytes(b""),
    ],
)
@pytest.mark.parametrize("during", [False, True])
def test_a_frame_that_we_did_not_write_is_never_lost(change, during):
    def frames():
        yield from LIGHT
        change()

    write_video("out", DARK)
    first = Path("out/frame_00000.png").read_bytes()
    if not during:
        change()
    with pytest.raises(CamViGError, match=r"(?i)holds frame_000\d\d\.png"):
        write_video("out", frames()) if during else check_output("out", (6, 4))
    assert len(contents()) >= 3 and contents()["frame_00000.png"] == first


@pytest.mark.parametrize("exists", [False, True])
def test_a_file_added_during_a_run_stays_through_the_next(exists):
    def frames():
        yield from DARK
        Path("out").mkdir(exist_ok=True)
        Path("out/notes.txt").write_text("mine")

    if exists:
        write_video("out", DARK)
    write_video("out", frames())
    write_video("out", LIGHT)
    assert list(contents()) == [*TWO, "notes.txt"] and contents()["notes.txt"] == b"mine"
    with Image.open("out/frame_00001.png") as frame:
        frame.verify()


@pytest.mark.parametrize("name", [".DS_Store", "._frame_00000.png", "Thumbs.db", "desktop.ini"])
def test_a_file_managers_own_files_count_for_nothing(name):
    Path("out").mkdir()
    Path("out", name).touch()
    write_video("out", DARK)
    write_video("out", LIGHT)
    assert {*contents()} == {name, *TWO}


def test_the_folder_itself_stays_even_if_we_are_in_it(tmp_path):
    tmp_path.chmod(0o750)
    before = tmp_path.stat()
    write_video(".", DARK)
    write_video(".", LIGHT)
    assert os.path.samestat(before, tmp_path.stat()) and before.st_mode == tmp_path.stat().st_mode
    assert list(contents(".")) == TWO


@pytest.mark.parametrize("name", ["take_0.5/", Path("take_0.5/"), "take.b/", "odd.mp4/"])
def test_a_folders_name_may_have_a_dot(name):
    write_video(name, LIGHT)
    assert list(contents(name)) == TWO


def test_an_empty_name_is_not_this_folder():
    with pytest.raises(CamViGError, match="empty"):
        write_video("", LIGHT)


@pytest.mark.parametrize("moves", range(5))
def test_the_old_frames_come_back_if_the_new_cannot_all_move_in(monkeypatch, moves):
    def failing(source, target):
        rename(source, target)
        if next(count) == moves:
            raise KeyboardInterrupt

    write_video("out", DARK)
    before, rename, count = contents(), Path.rename, iter(range(99))
    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        write_video("out", LIGHT)
    assert contents() == before
