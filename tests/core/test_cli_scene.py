import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, CamViGError, CamViGPipeline, Scene, cli
from camvig_core.io.mask_file import read_mask
from camvig_core.io.photo import read_photo, write_picture
from camvig_core.models.checkpoint import BUNDLED
from camvig_core.video_file import write_video
from camvig_core.video_reading import read_video


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    write_picture("photo.png", photo[::6, ::6][:64, :96])


@pytest.fixture
def saved(monkeypatch, studio):
    """A scene on disk, and no model to be had."""
    photo, depth = studio.square(48)
    studio.scene(photo, depth=depth).save("s.safetensors")
    monkeypatch.delattr(CamViGPipeline, "from_pretrained")


def camvig(line):
    return cli.main(line.split())


def test_a_saved_scene_gives_the_video_that_its_photo_does(depth_anything, monkeypatch):
    mask = torch.zeros(64, 96)
    mask[20:50, 30:60] = 1
    write_picture("mask.png", mask)
    move = "--move right --amount 0.3 --frames 2"
    shape = f"--subject-mask mask.png --depth-strength 0.5 --device cpu {move}"
    model = f"--depth-model {depth_anything}"
    assert camvig(f"scene photo.png {shape} {model} -o s.safetensors --plates plates") == 0
    scene = Scene.load("s.safetensors")
    assert torch.equal(scene.subject, mask) and scene.shaping["depth_strength"] == "0.5"
    assert read_photo("plates/margin_mask.png")[..., 0].equal(scene.plates[0].mask)
    assert camvig(f"generate photo.png {shape} {model} -o direct") == 0
    monkeypatch.delattr(CamViGPipeline, "from_pretrained")
    assert camvig(f"generate s.safetensors {move} -o later") == 0
    assert torch.equal(read_video("direct"), read_video("later"))


def test_a_saved_scene_is_exported(saved):
    assert camvig("scene s.safetensors -o a.glb") == camvig("scene s.safetensors -o a.ply") == 0
    assert Path("a.glb").read_bytes()[:4] == b"glTF" and Path("a.ply").read_bytes()[:3] == b"ply"


def test_plates_are_painted_by_hand(saved, capsys):
    back = "scene s.safetensors --repainted plates -o t.safetensors"
    assert camvig("scene s.safetensors --plates plates") == 0
    assert camvig(back) == 2 and "has been painted" in capsys.readouterr().err
    # A layer of twice the size, green above and clear below, saved beside the plate.
    width, height = Image.open("plates/margin.png").size
    layer = Image.new("RGBA", (2 * width, 2 * height))
    layer.paste("#0f0", (0, 0, 2 * width, height))
    layer.save("plates/margin.tif")
    assert camvig(back) == 0
    assert camvig("generate t.safetensors --move pan_left --frames 2 -o frames") == 0
    margin = read_video("frames")[1, :, 0]
    assert margin[5].tolist() == pytest.approx([0, 1, 0], abs=0.05)
    assert margin[-5].tolist() == pytest.approx([0, 0, 1], abs=0.1)
    layer.rotate(180).save("plates/margin.png")
    assert camvig(back) == 2 and "keep one" in capsys.readouterr().err
    assert camvig("scene s.safetensors --plates plates") == 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("generate s.safetensors --depth-strength 1", "--depth-strength cannot act"),
        ("generate s.safetensors --metric-depth", "--metric-depth cannot act"),
        ("generate s.safetensors --seed 0", "--seed cannot act"),
        ("generate s.safetensors --top-k 3", "--top-k cannot act"),
        ("generate s.safetensors --amount 40", "`camvig scene PHOTO` and these camera options"),
        ("generate m.safetensors", "not a CamViG scene"),
        ("generate photo.png --depth-strength 3", "depth strength"),
        ("generate photo.png --depth photo.png --depth-model x", "not allowed with"),
        ("generate photo.png --subject-mask photo.png", "not a mask"),
        ("scene photo.png", "Say what to write"),
        ("scene photo.png -o a.obj", ".safetensors, .glb, .ply"),
        ("scene photo.png -o photo.png/a.glb", "not a folder"),
        ("scene photo.png -o m.safetensors", "may be a model"),
        ("scene photo.png -o a.glb --plates new", "one saved scene"),
        ("scene photo.png -o a.glb --amount 2", "--amount goes with --move"),
        ("scene photo.png -o a.glb --guidance 2", "--guidance pushes"),
        ("scene s.safetensors -o a.glb --plates a.glb", "would replace"),
        ("scene s.safetensors -o a.glb --move left", "--move cannot act"),
        ("scene s.safetensors -o s.safetensors", "would replace"),
        ("scene s.safetensors -o a.glb --repainted gone", "Cannot read the folder"),
    ],
)
def test_refusals_come_before_any_model(saved, capsys, line, cause):
    shutil.copy(BUNDLED, "m.safetensors")
    assert camvig(line + " --move pan_left -o a.mp4" * line.startswith("generate")) == 2
    printed = capsys.readouterr().err
    assert cause in printed and printed.count("\n") == 1
    assert len(list(Path().iterdir())) == 3


def test_masks_read_alike_however_they_are_saved():
    mask = np.zeros((20, 30), np.uint8)
    mask[2:9, 4:12] = 1
    dull, dark_cut_out = np.dstack([128 * mask, 0 * mask, 0 * mask]), [255 - 255 * mask, 255 * mask]
    for values in mask, mask > 0, 65535 * mask.astype("u2"), dull, np.dstack(dark_cut_out):
        Image.fromarray(values).save("mask.png")
        assert np.array_equal(read_mask("mask.png", 1.5, 1), mask)
    Image.fromarray(np.rot90(mask)).save("mask.png")
    assert np.array_equal(read_mask("mask.png", 1.5, 6), mask)
    with pytest.raises(CamViGError, match="turned by 90"):
        read_mask("mask.png", 1.5, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the file size with setrlimit")
@pytest.mark.parametrize("output", ["-o t.safetensors", "-o t.glb", "--plates plates"])
def test_a_full_disk_is_one_line_and_a_retry_works(saved, monkeypatch, capsys, output):
    import resource

    def save(image, file, save=Image.Image.save, **options):
        save(image, file, **options)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50, before[1]))

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with monkeypatch.context() as patch:
        if "plates" in output:  # the disk fills up after the first picture
            patch.setattr(Image.Image, "save", save)
        else:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50, before[1]))
        try:
            status = camvig(f"scene s.safetensors {output}")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert status == 2
    assert capsys.readouterr().err == f"camvig: Cannot write {output.split()[1]}: File too large.\n"
    assert camvig(f"scene s.safetensors {output}") == 0


@pytest.mark.parametrize(
    "line",
    [
        "generate s.safetensors -o a.mp4 --path cap --save-path cap/transforms.json",
        "generate s.safetensors -o a.mp4 --path cap --save-path link/transforms.json",
        "generate s.safetensors -o a.mp4 --path model --save-path model/sparse/0/images.txt",
        "generate s.safetensors -o a.mp4 --path model/sparse/0/images.txt "
        "--save-path model/sparse/0/cameras.txt",
        "generate photo.png -o a.mp4 --dino-folder cap --save-path cap/transforms.json",
        "generate photo.png -o a.mp4 --depth-model cap --save-path cap/transforms.json",
        "eval frames --move left --plot frames/frame_00002.png",
        "eval frames --reference linked --flow photo.png",
    ],
)
def test_no_output_replaces_a_file_that_is_read_through_a_folder(saved, capsys, line):
    for folder in "cap", "model/sparse/0", "linked":
        Path(folder).mkdir(parents=True)
    CameraPath.move("right", frames=2).save("cap/transforms.json")
    Path("model/sparse/0/cameras.txt").write_text("1 SIMPLE_PINHOLE 48 48 48 24 24")
    Path("model/sparse/0/images.txt").write_text("1 1 0 0 0 0 0 0 1 a.png")
    write_video("frames", torch.rand(3, 48, 48, 3))
    Path("link").symlink_to("cap")
    Path("linked/1.png").symlink_to("../photo.png")
    assert camvig(line) == 2 and "would replace" in capsys.readouterr().err


def test_an_output_may_lie_beside_the_inputs(saved):
    Path("photo.png").unlink()
    assert camvig("scene s.safetensors --plates .") == 0
    CameraPath.move("right", frames=2).save("transforms.json")
    for _ in range(2):
        assert camvig("generate s.safetensors --path . -o a.mp4 --save-path drawn.json") == 0
