from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, CamViGPipeline, Finish, Look, MotionRegion, Scene, cli
from camvig_core.io.mask_file import read_mask
from camvig_core.io.photo import read_photo, write_picture
from camvig_core.render.renderer import Renderer
from camvig_core.video_reading import read_video

MOVE = "--move right --frames 3 -q"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, studio):
    """A photo, its scene and a title, and no model to be had."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(CamViGPipeline, "from_pretrained")
    photo, depth = studio.square(48)
    write_picture("photo.png", photo)
    write_picture("title.png", torch.full((10, 48, 4), 0.6))
    studio.scene(photo, depth=depth.clamp(min=2)).save("s.safetensors")


def camvig(line):
    return cli.main(line.split())


def test_every_output_is_pythons_and_comes_from_one_pass(monkeypatch):
    look = Look(8, (0.5, 0.5), (0.1, 0.1), 90, read_photo("title.png", alpha=True), 0.8, 1.5)
    finish, path = Finish(look=look, depth_frames=True), CameraPath.move("right", frames=3)
    video, passes, draw = Scene.load("s.safetensors").render(path, finish), [], Renderer.draw
    monkeypatch.setattr(Renderer, "draw", lambda *a, **k: passes.append(1) or draw(*a, **k))
    lens = "--blur 8 --focus 0.5,0.5 --focus-to .1,.1 --shutter 90 --stereo --stereo-strength 1.5"
    outputs = "-o frames --depth-video depth --mask-video mask"
    overlay = "--overlay title.png --overlay-depth 0.8"
    assert camvig(f"generate s.safetensors {MOVE} {lens} {overlay} {outputs}") == 0
    assert len(passes) == 2  # a small drawing places the overlay, and one pass draws all outputs
    assert torch.equal(read_video("frames"), video.frames)
    for name, expected in ("depth", video.depth_frames), ("mask", video.revealed):
        assert (read_video(name)[..., 0] - expected).abs().max() < 0.003 < expected.std()


def test_with_no_move_the_photo_lives_within_its_mask(studio, texture):
    studio.motion[..., 0] = 0.3
    studio.scene(texture(48, 48)).save("sky.safetensors")
    write_picture(
        "left.png", (torch.arange(48) < 24).float().expand(48, 48)[..., None].repeat(1, 1, 3)
    )
    assert camvig("generate sky.safetensors --frames 8 --motion-mask left.png -o frames") == 0
    change = read_video("frames").std(0)
    assert change[:, :24].mean() > 0.005 and change[:, 24:].max() < 0.003


@pytest.mark.parametrize(
    ("painted", "read"),
    [((102,) * 3, 0.4), ((2,) * 3, 1), ((128, 0, 0), 1), (np.uint16(26214), 0.4)],
)
def test_a_motion_mask_keeps_its_greys(painted, read):
    deep = np.isscalar(painted)
    pixels = np.zeros((8, 8), np.uint16) if deep else np.zeros((8, 8, 3), np.uint8)
    pixels[:6] = painted
    Image.fromarray(pixels).save("mask.png")
    assert read_mask("mask.png", 1, 1, "motion")[[0, 7], 0].tolist() == pytest.approx([read, 0])


def test_painted_regions_flow_as_in_python(studio, texture, capsys):
    studio.scene(texture(48, 48)).save("s.safetensors")
    masks = torch.zeros(2, 48, 48)
    masks[0, :20], masks[1, 28:] = 1, 1
    write_picture("a.png", masks[0])
    write_picture("b.png", masks[1])
    regions = MotionRegion(masks[0], "down", 1.5), MotionRegion(masks[1], 200)
    video = Scene.load("s.safetensors").render(
        studio.move("still", frames=6), Finish(motion_regions=regions)
    )
    line = "generate s.safetensors --frames 6 --scene-motion 0 -q --motion-region a.png"
    assert camvig(f"{line} Down,1.5 --motion-region b.png 200 -o frames") == 0
    assert (read_video("frames") - video.frames).abs().max() < 0.01
    assert (video.frames[3] - video.frames[0]).abs().max() > 0.1
    for flow in "sideways", "up,fast", "up,9":
        assert camvig(f"{line} {flow} -o a.mp4") == 2
        assert capsys.readouterr().err.endswith("Check --motion-region.\n")


def test_a_photo_in_which_nothing_moves_says_so(studio, texture, capsys):
    studio.motion.zero_()
    studio.scene(texture(48, 48)).save("wall.safetensors")
    assert camvig("generate wall.safetensors --frames 2 -o frames") == 0
    assert "no sky or water" in "".join(capsys.readouterr())


def test_a_cut_out_keeps_its_alpha_through_a_saved_scene(pipeline, monkeypatch, studio):
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline, False)
    photo = studio.square(48)[0]
    write_picture("cut.png", torch.dstack([photo, photo[..., 0]]))
    assert camvig("scene cut.png --alpha -q -o cut.safetensors") == 0
    assert camvig(f"generate cut.safetensors {MOVE} --alpha -o frames") == 0
    last = np.array(Image.open("frames/frame_00002.png")) / 255
    assert last[..., 3].sum() == pytest.approx(float(photo[..., 0].sum()), rel=0.1)
    assert last[last[..., 3] > 0][:, 1:3].max() < 0.05


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--blur 11", "--blur"),
        ("--blur 0 --focus .5,.5", "--blur"),
        ("--focus 640,360", "--focus"),
        ("--focus-to middle", "--focus-to"),
        ("--shutter nan", "--shutter"),
        ("--overlay gone.png", "overlay gone.png"),
        ("--overlay-depth 1", "--overlay-depth"),
        ("--overlay title.png --overlay-depth 0", "--overlay-depth"),
        ("--stereo-strength 2", "--stereo-strength"),
        ("--stereo --stereo-strength 9", "--stereo-strength"),
        ("--stereo --size 9000x100", "18000"),
        ("--alpha", "--alpha"),
        ("--depth-video a.mp4", "a.mp4"),
        ("--mask-video m.avi", "m.avi"),
    ],
)
def test_a_bad_value_is_named_before_any_model(capsys, options, named):
    assert camvig(f"generate photo.png {MOVE} {options} -o a.mp4") == 2
    told = capsys.readouterr().err
    assert named in told and told.count("\n") == 1 and not Path("a.mp4").exists()


def test_the_focus_is_on_the_aim_unless_it_is_given():
    videos = []
    for focus in "", "--focus 0.1,0.1", "--focus 0.5,0.5":
        assert camvig(f"generate s.safetensors {MOVE} --aim 0.1,0.1 --blur 8 {focus} -o out") == 0
        videos.append(read_video("out"))
    assert torch.equal(*videos[:2]) and not torch.equal(*videos[1:])
