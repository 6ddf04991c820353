"""nerfstudio needs a GPU, so a stand-in for `ns-render` draws the true scene from the path file."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from camvig_core.camera.poses import assemble, focal_of
from camvig_core.errors import CamViGError
from camvig_trainer.scenes.nerfstudio import NerfstudioSource
from camvig_trainer.scenes.survey import Survey, SurveyedScene

APPLIED = np.array([[0.0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
RECENTRED = assemble(Rotation.from_rotvec([0.4, -1, 0.2]).as_matrix(), (1, 2, 3))
SCALE = 0.25


@pytest.fixture
def source(capture, tmp_path, truth, monkeypatch):
    def ns_render(command, cwd, **_):
        assert command[:2] == ["ns-render", "camera-path"] and cwd == tmp_path
        options = dict(zip(command[2::2], command[3::2], strict=True))
        path = json.loads(Path(options["--camera-path-filename"]).read_text())
        Path(options["--output-path"]).mkdir()
        for number, frame in enumerate(path["camera_path"]):
            pose = np.reshape(frame["camera_to_world"], (4, 4)) * [1, -1, -1, 1]
            pose[:3, 3] /= SCALE
            focal = np.full(2, focal_of(frame["fov"]))
            rgb = truth.render(np.linalg.inv(RECENTRED) @ pose, focal, path["render_width"]).rgb
            picture = Image.fromarray((rgb * (255, 255, 0)).astype(np.uint8))  # marked: no blue
            picture.save(options["--output-path"] / f"{number:05}.png")
        return subprocess.CompletedProcess(command, 0, "", "")

    monkeypatch.setattr(subprocess, "run", ns_render)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    file = shutil.copytree(capture, tmp_path / "data") / "transforms.json"
    file.write_text(
        json.dumps(json.loads(file.read_text()) | {"applied_transform": APPLIED[:3].tolist()})
    )
    model = tmp_path / "outputs/my room/nerfacto/today"
    model.mkdir(parents=True)
    (model / "config.yml").touch()
    saved = {"transform": (RECENTRED @ APPLIED)[:3].tolist(), "scale": SCALE}
    (model / "dataparser_transforms.json").write_text(json.dumps(saved))
    return NerfstudioSource(path=str(file.parent), config=str(model / "config.yml"))


@pytest.fixture
def scene(truth):
    return SurveyedScene(truth.render_all, Survey.of(truth.render_all, truth.views()), range(12))


def test_clips_take_the_models_pixels_from_the_right_poses(source, scene):
    source.check()
    clips = source.shard(scene, np.random.default_rng(0), 2)
    _, own = source.draw(replace(scene, aspects=(1,)), np.random.default_rng(0))
    assert (
        len(clips) == 2 and not clips[0].frames[..., 2].any() and not clips[0].photo[..., 2].any()
    )
    assert (clips[0].frames.float() - own.frames)[..., :2].abs().mean() < 3


def test_a_model_in_another_world_is_refused(source, scene):
    file = Path(source.config).with_name("dataparser_transforms.json")
    file.write_text(json.dumps({"transform": RECENTRED[:3].tolist(), "scale": 1}))
    with pytest.raises(CamViGError, match="do not show the capture"):
        source.shard(scene, np.random.default_rng(0), 1)


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("Loading\nKilled\n", "Killed"),
        (
            "Traceback\n  raise Error\n\x1b[1mtorch.OutOfMemoryError\x1b[0m: full\nSee the docs",
            "torch.OutOfMemoryError: full",
        ),
        (
            "_pickle.UnpicklingError: Weights only load failed. This file\n\t(1) In\nCheck it",
            "UnpicklingError: Weights only load failed. Its .* TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1.",
        ),
    ],
)
def test_a_failed_render_gives_the_errors_own_line(source, monkeypatch, output, ending):
    failed = subprocess.CompletedProcess([], 1, "", output)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    with pytest.raises(CamViGError, match=rf"config\.yml: [\w.]*{ending}$"):
        source._render([np.eye(4)], [1.0])


def test_what_is_missing_is_named_up_front(source, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name != "ffmpeg")
    with pytest.raises(CamViGError, match="needs ffmpeg"):
        source.check()
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(CamViGError, match="ns-render is not on the PATH"):
        source.check()
    Path(source.config).with_name("dataparser_transforms.json").unlink()
    with pytest.raises(CamViGError, match="dataparser_transforms"):
        source.check()


@pytest.mark.parametrize("stated", [True, False])
def test_what_was_applied_to_the_capture_counts_once(source, stated):
    file = Path(source.path, "transforms.json")
    capture = json.loads(file.read_text()) | {"applied_scale": 4}
    if not stated:
        del capture["applied_transform"]
        Path(source.path, "colmap/sparse/0").mkdir(parents=True)
    file.write_text(json.dumps(capture))
    saved = {"transform": (RECENTRED @ APPLIED)[:3].tolist(), "scale": 4 * SCALE}
    Path(source.config).with_name("dataparser_transforms.json").write_text(json.dumps(saved))
    expected = assemble(RECENTRED[:3, :3], SCALE * RECENTRED[:3, 3])
    np.testing.assert_allclose(source.in_model_world(np.eye(4)[None])[0], expected, atol=1e-9)
