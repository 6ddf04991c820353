from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from camvig_core import CameraPath, CamViGError
from camvig_core.camera.formats import SAVE_FORMATS
from camvig_core.camera.formats.chan import ROTATION_ORDERS

from .examples import assert_same, wander


@given(
    st.sampled_from(list(SAVE_FORMATS)),
    st.integers(0, 999),
    st.sampled_from([(1280, 720), (600, 900), (2100, 900)]),
    st.sampled_from(ROTATION_ORDERS),
)
def test_every_saved_format_round_trips(tmp_path_factory, format, seed, size, order):
    path, file = wander(seed), tmp_path_factory.getbasetemp() / f"path{SAVE_FORMATS[format]}"
    path.save(file, format, size=size, rotation_order=order)
    for back in CameraPath.load(file), CameraPath.load(file, aspect=1, rotation_order=order):
        assert_same(back.fitted(), path)
    replace(path, file_units=True).save(file, format)
    assert CameraPath.load(file).file_units


def test_cameractrl_text_suits_its_strict_loaders(tmp_path):
    wander().save(tmp_path / "a.txt")
    rows = (tmp_path / "a.txt").read_text().split("\n")[1:]
    assert np.array([row.split(" ") for row in rows], float).shape == (4, 19)


def test_a_chans_note_is_a_line_that_nuke_and_blender_skip(tmp_path):
    wander().save(file := tmp_path / "a.chan", rotation_order="Blender")
    words = file.read_text().splitlines()[0].split()
    assert words[0] == "#" and len(words) < 4
    with pytest.raises(CamViGError, match=r"saved with the order XYZ.*`rotation_order`"):
        CameraPath.load(file, rotation_order="Nuke")


def test_a_full_disk_spoils_nothing(write, monkeypatch):
    file = write("a.json", "old")

    def full(draft, data):
        draft.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(CamViGError, match="No space"):
        wander().save(file)
    assert list(file.parent.iterdir()) == [file] and file.read_text() == "old"
