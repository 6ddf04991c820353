"""The commands of docs/recipes.md, on small photos and with few frames."""

import re
from pathlib import Path

import pytest
import torch
from PIL import Image

from camvig_core import CamViGPipeline, cli
from camvig_core.io.photo import write_picture
from camvig_core.video_reading import read_video

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"^camvig (.+)$", PAGE, re.MULTILINE)
# Frames, height and width. Two clips of 4 frames overlap by 2.
RESULTS = [
    {"reel.mp4": (6, 192, 108)},
    {"face.mp4": (4, 80, 120)},
    {"loop.webp": (4, 80, 120)},
    {"tour.mp4": (6, 108, 192)},
    dict.fromkeys(["frames.mp4", "mask.mp4", "depth.mp4"], (4, 48, 82)),
]


def shrunk(command):
    command = re.sub(r" --(duration|frames) \S+", "", command) + " --frames 4 -q"
    return re.sub(
        r"(\d+)x(\d+)", lambda m: "x".join(f"{int(x) // 20 * 2}" for x in m.groups()), command
    )


@pytest.mark.parametrize(("command", "results"), list(zip(COMMANDS, RESULTS, strict=True)))
def test_a_recipe_gives_its_videos(command, results, tmp_path, monkeypatch, photo, pipeline):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline)
    small, alpha = photo[::5, ::5], torch.zeros(80, 120)
    alpha[15:70, 30:90] = 1
    for name in "photo", "portrait", "photos/a", "photos/b", "rooms/1", "rooms/2":
        write_picture(f"{name}.jpg", small)
    write_picture("product.png", torch.dstack([small, alpha]))

    assert cli.main(shrunk(command).split()) == 0
    for name, shape in results.items():
        frames = read_video(name)
        assert frames.shape[:3] == shape and (frames[1] - frames[0]).abs().mean() > 0.002
    if "--alpha" in command:
        with Image.open("loop.webp") as loop:
            assert loop.getchannel("A").getextrema() == (0, 255)
