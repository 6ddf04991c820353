import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image
from scipy.spatial.transform import Rotation

from camvig_core import CameraPath, CamViGPipeline, cli
from camvig_core.camera.poses import focal_of
from camvig_core.io.photo import to_bytes, write_picture
from camvig_core.scene.survey import Survey
from camvig_core.video_reading import VideoFile


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, texture):
    monkeypatch.chdir(tmp_path)
    write_picture("photo.png", texture(48, 96))


@pytest.fixture
def scene(studio, texture):
    studio.scene(texture(48, 96)).save("scene.safetensors")


def generate(line):
    assert cli.main(f"generate scene.safetensors -q -o out/ {line}".split()) == 0
    return torch.stack([torch.as_tensor(frame).float() for frame in VideoFile(Path("out"))])


@pytest.mark.parametrize(
    ("line", "shape"),
    [
        ("--preset sway --size 1:2 --duration 0.5 --fps 8", (4, 48, 24)),
        ("--move right --aim 0.8,0.5 --centred --size 1:1 --frames 3", (3, 48, 48)),
        ("--move right --crop --size 3:2 --duration 0.125", (3, 48, 72)),
        ("--ken-burns 0,0,1,1 0.5,0.5,0.9,0.9 --frames 9 --last-frame 2", (3, 48, 96)),
    ],
)
def test_the_saved_path_alone_draws_the_same_video(scene, line, shape):
    video = generate(f"{line} --save-path path.json")
    assert video.shape[:3] == shape
    assert (generate("--path path.json") - video).abs().max() <= video.max() / 100


def test_a_ratio_that_comes_out_small_says_how_to_enlarge_it(scene, capsys):
    for size, told in ("9:16", True), ("18x32", False):
        line = f"generate scene.safetensors --preset sway --frames 1 --size {size} -o a.mp4"
        assert cli.main(line.split()) == 0
        assert ("--size 720x1280" in capsys.readouterr().out) == told


def test_a_move_alone_keeps_its_pivot_amount_and_centre_crop(scene, studio):
    generate("--move orbit_left --frames 3 --save-path whole.json")
    generate("--move orbit_left --frames 3 --size 1:1 --save-path square.json")
    square, named = CameraPath.load("square.json"), studio.move("orbit_left", frames=3)
    assert json.loads(Path("whole.json").read_text())["version"] == 1
    assert square.poses.allclose(named.poses, atol=1e-6) and not square.shift.any()
    assert focal_of(square.arrays()[1]) == pytest.approx(2 * focal_of(studio.FOV))


def test_a_preset_from_a_photo_and_a_scene_built_for_it(pipeline, monkeypatch):
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline)
    line = "--preset pull-out --aim 0.9,0.2 --frames 2"
    assert cli.main(f"generate photo.png -q -o a/ {line} --save-path path.json".split()) == 0
    path = CameraPath.load("path.json")
    x, y, z = path.poses[0, :3, 3].tolist()
    assert path.photo_frame == 1
    assert (x / z, y / z) == pytest.approx((0.4 / focal_of(55), -0.15 / focal_of(55)), rel=1e-3)
    assert cli.main(f"scene photo.png -q -o scene.safetensors {line}".split()) == 0
    assert len(generate("--path path.json")) == 2


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("--preset spin", "--preset"),
        ("--preset sway --move left", "--preset"),
        ("--preset sway --centred", "--centred"),
        ("--preset sway --strength 2", "--strength"),
        ("--preset sway --duration nan", "--duration"),
        ("--move left --duration 0", "--duration"),
        ("--move left --duration 1 --frames 9", "--duration"),
        ("--move left --aim 2,0.5", "--aim"),
        ("--move left --aim 0.5", "--aim"),
        ("--move left --amount lots", "--amount"),
        ("--keyframes 9:x=0.1 --amount auto", "--amount"),
        ("--move left --size 9:0", "--size"),
        ("--preset sway --size 4000x100", "size"),
        ("--preset sway --amount 140", "the move smaller"),
        ("--preset sway --stereo --stereo-strength 0", "--stereo-strength"),
        ("--ken-burns 0,0,1,1 0,0,1", "--ken-burns"),
        ("--ken-burns 0,0,1,1 0.5,0,0.4,1", "--ken-burns"),
        ("--ken-burns 0,0,1,1 0,0,0.5,0.5 --aim subject", "--aim"),
        ("--move left --save-path path.xyz", "path.xyz"),
    ],
)
def test_a_bad_value_names_its_option_before_any_model_loads(line, flag, capsys, monkeypatch):
    monkeypatch.delattr(CamViGPipeline, "from_pretrained")
    assert cli.main(f"generate photo.png -o a.mp4 {line}".split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert flag in message


@pytest.mark.parametrize("size", [(64, 36), (48, 48), (36, 64)])
def test_a_chan_for_blender_gives_the_videos_frame(scene, size):
    move = f"--move orbit_left --shake 2 --frames 3 --size {size[0]}x{size[1]}"
    generate(f"{move} --save-path drawn.json")
    generate(f"{move} --save-path drawn.chan --rotation-order Blender")
    drawn, rows = CameraPath.load("drawn.json"), np.loadtxt("drawn.chan")
    # Blender sets the lens from the sensor's height of 24 mm. With Sensor Fit on Auto, it then
    # lays the sensor's width of 36 mm along the longer side of the picture.
    focal_pixels = 24 * focal_of(rows[:, 7]) / 36 * max(size)
    assert focal_pixels == pytest.approx(size[0] * focal_of(drawn.arrays()[1]), rel=1e-4)
    ahead = Rotation.from_euler("xyz", rows[:, 4:7], degrees=True).apply([0, 0, -1]) * [1, -1, -1]
    assert ahead == pytest.approx(drawn.poses[:, :3, 2].numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("line", "fov"),
    [
        ("--move pan_right", 18.3),
        ("--preset sway", 18.3),
        ("--path lensless.chan", 18.3),
        ("--move pan_right --fov 40", 40),
        ("--path lens.json", 70),
    ],
)
def test_the_photos_own_lens_is_used_unless_another_is_given(
    studio, texture, monkeypatch, capsys, line, fov
):
    def scene(photo, path, *_):
        return studio.scene(photo, path)

    pipeline = SimpleNamespace(scene=scene, survey=lambda *_: Survey.flat(2))
    pipeline.shoot = lambda photo, path, *rest: scene(photo, path).shoot(path, rest[2])
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline)
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 120
    Image.fromarray(to_bytes(texture(192, 384))).save("long.jpg", exif=exif)
    Path("lensless.chan").write_text("1 0 0 0 0 0 0\n2 0 0 0 0 1 0")
    CameraPath.move("right", frames=2, fov=70).save("lens.json")
    line += " --frames 4"
    assert cli.main(f"generate long.jpg {line} -o a.mp4 --save-path a.json".split()) == 0
    assert CameraPath.load("a.json").photo_fov == pytest.approx(fov)
    assert ("own lens (--fov 18.3)" in capsys.readouterr().out) == (fov == 18.3)
    if line.startswith("--move pan_right --frames"):
        assert cli.main(["eval", "a.mp4", "--move", "pan_right"]) == 0
        assert capsys.readouterr().out.startswith("OBEYED")
        assert cli.main(["scene", "long.jpg", "-o", "scene.safetensors"]) == 0
        generate(f"{line} --save-path b.json")
        assert CameraPath.load("b.json").photo_fov == pytest.approx(fov)
