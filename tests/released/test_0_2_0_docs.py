"""Programs and commands as release 0.2.0's docs show them. Only ever add to these."""

import shlex

import pytest
import torch
from PIL import Image

from camvig_core import CameraPath, DepthMap, Finish, Sampling
from camvig_core.camera import formats, handover
from camvig_core.camera.compose import chained, looped, ping_pong, shaken, together, with_move
from camvig_core.camera.keyframes import from_keyframes
from camvig_core.camera.pivot import pivot_at
from camvig_core.camera.preview import preview
from camvig_core.camera.sketch import sketch
from camvig_core.cli.conduct import Parser
from camvig_core.cli.main import _parser as camvig_parser
from camvig_core.metrics.evaluate import evaluate
from camvig_core.video_file import write_video
from camvig_trainer.cli import _parser as trainer_parser

CAMERA = "--amount 1 --easing ease_in --frames 9 --fps 30 --fov 60 --loop circuit --shake 1"
MODEL = "--seed 1 --temperature 1 --top-k 2 --guidance 2 --checkpoint c --device cpu"
RUN = "--out o --cache c --minutes 1 --accept-changes --start-from bundled"


def test_the_pipeline(pipeline, photo, tmp_path):
    photo = Image.fromarray((255 * photo[::5, ::5]).byte().numpy())
    pivot = pivot_at(0.7, 0.4, aspect=photo.width / photo.height, depth=pipeline.nearness(photo))
    path = CameraPath.move("orbit_left", amount=4, frames=5, fov=55, pivot=pivot)
    floor = DepthMap(torch.linspace(0, 1, 64)[:, None].expand(64, 64), metric=False)
    sampling = Sampling(temperature=0.25, motion_temperature=0, top_k=0, guidance=1)
    finish, heard = Finish((96, 54), 0, True, floor), []
    assert finish == Finish(size=(96, 54), scene_motion=0, crop=True, depth=floor)
    video = pipeline(
        photo, path, 0, sampling=sampling, finish=finish, progress=lambda *x: heard.append(x)
    )
    assert video.frames.shape == (5, 54, 96, 3) and heard[-1][0] == heard[-1][1]
    assert video.revealed.shape == (5, 54, 96) and video.depth.shape == (54, 96)
    assert torch.equal(video.tokens, pipeline.generate_tokens(photo, path, 0))
    clip = pipeline.decode(video.tokens, photo)
    assert torch.equal(clip.frames, video.native) and len(clip.flow) == len(clip.tint) == 17
    assert pipeline.encode(video.frames).shape == (5, 16, 16)

    write_video(tmp_path / "out.mp4", (frame.pixels for frame in pipeline.shoot(photo, path)))
    assert (tmp_path / "out.mp4").stat().st_size
    assert len(handover.masked_frames(video.frames, video.revealed, for_vace=False)[0]) == 5
    result = evaluate(video.frames, path=path, reference=video.frames)
    assert result.verdict and result.report and result.numbers["total_flow_mse"] == 0
    assert result.flow_picture.ndim == result.plot.ndim == 3


def test_paths(tmp_path):
    a = CameraPath.move("forward", frames=25, easing="ease_in_out")
    b = from_keyframes("0:\n8: x=0.1 pan=3", interpolation="linear", fov=55, pivot=(0, 0, 1))
    assert len(chained(a, b)) == 33 and len(together(a, b)) == 25
    path = with_move(a, "orbit_left", 8, frames=25, at_once=True)
    path = shaken(looped(ping_pong(path, frames=20), frames=21), degrees=0.25, seed=1, fps=24)
    for name, ending, more in (
        ("camvig", "json", {}),
        ("cameractrl", "txt", {}),
        ("nerfstudio", "json", {"fps": 30}),
        ("chan", "chan", {"rotation_order": "XYZ"}),
    ):
        path.save(file := tmp_path / f"{name}.{ending}", name, size=(640, 480), **more)
        assert len(CameraPath.load(file, fov=55, aspect=4 / 3).fitted(0.5).resampled(9)) == 9
    assert handover.wan_camera_embedding(path, 32, 16, scale=2, stock_lens=True).shape[-1] == 32
    assert len(handover.from_cameractrl_poses(handover.to_cameractrl_poses(path, 1.5))) == 21
    assert preview(path, 1.5, (0, 0, 1), torch.rand(8, 12, 3)).shape == (540, 960, 3)
    assert callable(sketch) and callable(formats.read_views)


@pytest.mark.parametrize(
    "command",
    [
        f"generate p.jpg --move left {CAMERA} {MODEL} --dino-folder d -o o.mp4",
        "generate p.jpg --path p.json --strength 0.5 --size x1080 --crop --scene-motion 1 -o o",
        "generate p.jpg --keyframes '8: x=1' --depth d.npy --metric-depth --native n.mp4 -o o.gif",
        f"eval v.mp4 --move left {CAMERA} --reference r.mp4 --json --plot p.png --flow f.png",
    ],
)
def test_the_commands_flags(command):
    assert callable(camvig_parser().parse_args(shlex.split(command)).run)


@pytest.mark.parametrize(
    "command",
    [
        f"run smoke {RUN}",
        f"tune house {RUN} --videos v --clips 1 --steps 1 --fit-steps 1",
        f"mixtures {RUN}",
        "data r.toml --out o",
        "fit house --out o",
        "sheet run -o s.png",
        "flow-error --checkpoint c --likelihood --out o",
    ],
)
def test_the_trainers_flags(command):
    options = trainer_parser(Parser).parse_args(command.split())
    assert options.command == command.split()[0]
