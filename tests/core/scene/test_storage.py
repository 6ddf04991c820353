import json

import pytest
import torch

from camvig_core import CamViGError, Finish, Scene
from camvig_core.io.tensor_file import TensorFile, write_tensors
from camvig_core.models.checkpoint import BUNDLED


@pytest.fixture
def file(studio, texture, tmp_path):
    studio.scene(texture(24, 32)).save(tmp_path / "scene.safetensors")
    return tmp_path / "scene.safetensors"


def test_a_saved_scene_draws_the_same_video(studio, texture, tmp_path):
    studio.motion[:6, :, 0] = 0.1
    path, finish = studio.move("right", 0.5, frames=4), Finish((40, 30), scene_motion=4)
    scene = studio.scene(texture(48, 64), path, studio.square()[1].clamp(min=2.5))
    scene.save(tmp_path / "scene.safetensors")
    loaded = Scene.load(tmp_path / "scene.safetensors", "cpu")
    assert len(loaded.key_views) == 2 and loaded.shaping == scene.shaping
    for a, b in zip(*(vars(x.render(path, finish)).values() for x in (scene, loaded)), strict=True):
        assert a is b is None or torch.equal(a, b)


def test_other_files_are_refused_by_kind(file):
    with pytest.raises(CamViGError, match="no scene at"):
        Scene.load(file.with_name("other"))
    with pytest.raises(CamViGError, match="not a CamViG scene"):
        Scene.load(BUNDLED)
    whole = file.read_bytes()
    for damaged in (whole[:-1], whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], b""):
        file.write_bytes(damaged)
        with pytest.raises(CamViGError, match="damaged"):
            Scene.load(file)


def rewritten(file, change):
    opened = TensorFile(file)
    header, tensors = json.loads(opened.metadata["camvig_scene"]), opened.read()
    change(header, tensors)
    write_tensors(file, tensors, camvig_scene=json.dumps(header))
    return file


def test_a_newer_version_is_refused(file):
    with pytest.raises(CamViGError, match="newer CamViG"):
        Scene.load(rewritten(file, lambda header, _: header.update(version=2)))


@pytest.mark.parametrize(
    "change",
    [
        lambda header, _: header.update(key_views=[]),
        lambda header, _: header["key_views"][0].update(margins=[0, 0, 999, 0]),
        lambda header, _: header["key_views"][0].update(fov="wide"),
        lambda header, _: header["key_views"][0].update(layers=3),
        lambda _, tensors: tensors.pop("photo"),
        lambda _, tensors: tensors["0.1.disparity"].fill_(torch.nan),
        lambda _, tensors: tensors["0.pose"].zero_(),
        lambda _, tensors: tensors.update({"0.1.alpha": tensors["0.1.alpha"][1:]}),
        lambda _, tensors: tensors.update(tokens=tensors["tokens"].float()),
    ],
)
def test_parts_that_do_not_fit_are_refused_on_loading(file, change):
    with pytest.raises(CamViGError, match="damaged"):
        Scene.load(rewritten(file, change))


def test_a_scene_loads_although_shrinking_its_mask_overshot_1(studio, texture, tmp_path):
    scene = studio.scene(texture(24, 24), subject_mask=(studio.square(333)[1] < 2).float())
    scene.save(tmp_path / "scene.safetensors")
    assert torch.equal(Scene.load(tmp_path / "scene.safetensors").subject, scene.subject)
