"""Clips are reused while their inputs stand, and never after an edit to one."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from camvig_core import CamViGError
from camvig_trainer.data.cache import claimed_folder, content_digest
from camvig_trainer.data.sources import SOURCES
from camvig_trainer.recipe import parse_recipe
from camvig_trainer.run.ledger import Ledger

KEYS = {
    "capture": {"path": "house/transforms.json"},
    "nerfstudio": {"path": "house", "config": "model/config.yml"},
    "splat": {"path": "house.ply", "cameras": "house/transforms.json"},
    "video": {"path": "films"},
    "rendered": {"furniture": "furniture"},
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = ["config.yml", "dataparser_transforms.json", "nerfstudio_models/step-1.ckpt"]
    for name in ["house.ply", "films/a.mp4", "furniture/a.sh3f", *(f"model/{n}" for n in model)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("7")
    (tmp_path / "house").mkdir()
    frames = []
    for number in range(4):
        Image.new("L", (4, 4), ord("7")).save(tmp_path / "house" / f"{number}.bmp")
        pose = np.eye(4)
        pose[0, 3] = number + 0.7
        frames.append({"file_path": f"{number}.bmp", "transform_matrix": pose.tolist()})
    capture = {"fl_x": 3, "w": 4, "h": 4, "frames": frames}
    (tmp_path / "house" / "transforms.json").write_text(json.dumps(capture))


def swap(file, old=b"7", new=b"8"):
    """An edit that keeps the file's size."""
    assert old in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old, new))


def folder_of(kind, tmp_path):
    source = SOURCES[kind](**KEYS[kind])
    return claimed_folder(tmp_path / "cache", kind, source, content_digest(source.inputs()), 0)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("capture", "house/transforms.json"),
        ("capture", "house/2.bmp"),
        ("nerfstudio", "model/config.yml"),
        ("nerfstudio", "model/dataparser_transforms.json"),
        ("nerfstudio", "model/nerfstudio_models/step-1.ckpt"),
        ("splat", "house.ply"),
        ("splat", "house/transforms.json"),
        ("video", "films/a.mp4"),
        ("rendered", "furniture/a.sh3f"),
    ],
)
def test_an_edited_input_gets_another_folder_and_undoing_it_the_first(tmp_path, kind, name):
    first = folder_of(kind, tmp_path)
    shutil.copy(tmp_path / name, tmp_path / "original")
    swap(tmp_path / name)
    assert first != folder_of(kind, tmp_path) == folder_of(kind, tmp_path)
    shutil.copy(tmp_path / "original", tmp_path / name)
    assert folder_of(kind, tmp_path) == first


def test_an_edited_lens_gets_another_folder(tmp_path):
    first = folder_of("capture", tmp_path)
    swap(tmp_path / "house/transforms.json", b'"fl_x": 3', b'"fl_x": 5')
    assert folder_of("capture", tmp_path) != first


def test_a_run_does_not_resume_on_edited_inputs(tmp_path):
    data = [{"kind": "splat", **KEYS["splat"]}]
    table = {"preset": "small", "data": data, "stage": [{"kind": "transformer"}]}
    recipe, stage = parse_recipe(table, tmp_path), tmp_path / "stages" / "transformer"
    Ledger(recipe, None, stage.parent).enter(stage.name)
    (stage / "progress.json").touch()
    assert Ledger(recipe, None, stage.parent).check(accept_changes=False) == []
    swap(tmp_path / "house/transforms.json")
    with pytest.raises(CamViGError, match=r"data\.1\.contents"):
        Ledger(recipe, None, stage.parent).check(accept_changes=False)
