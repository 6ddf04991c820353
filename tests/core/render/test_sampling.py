"""The photo's detail reaches the frames, and no more of it than they can hold."""

import pytest
import torch

from camvig_core import Finish
from camvig_core.build import building


def test_a_zoom_shows_the_detail_that_the_photo_has(studio, texture, monkeypatch):
    monkeypatch.setattr(building, "PICTURE_SIDE", 64)  # so that only the photo itself has it
    photo, path = texture(256, 256, grain=0.6), studio.move("zoom_in", 4, frames=9)
    frames, _ = studio.film(photo, path, studio.square()[1], size=(64, 64))
    assert (frames[-1] - photo[96:160, 96:160]).abs().max() < 0.01


@pytest.mark.parametrize(("name", "amount", "size"), [("zoom_out", 2.9, None), ("left", 0.03, 37)])
def test_a_reduction_does_not_alias(studio, name, amount, size):
    stripes = (torch.arange(96) % 2).float()[None, :, None].repeat(96, 1, 3)
    last = studio.film(stripes, studio.move(name, amount), size=size and (size, size))[0][-1]
    middle = slice(4 * len(last) // 10, 6 * len(last) // 10)
    assert last[middle, middle].std() < 0.02


@pytest.mark.parametrize("pixels", [0.25, 0.5, 3.1])
def test_a_shift_by_part_of_a_pixel_stays_sharp(studio, texture, pixels):
    photo = texture(100, 100, grain=0.8)
    last = studio.film(photo, studio.move("right", pixels / 100))[0][-1]
    assert last[:, :90].diff(dim=1).std() / photo.diff(dim=1).std() > 0.92


def test_a_frame_depends_on_its_camera_alone(studio, texture):
    scene = studio.scene(texture(90, 120), depth=studio.square()[1].clamp(min=2))
    few, many = (
        scene.render(studio.move("orbit_left", frames=n), Finish((80, 60))) for n in (2, 9)
    )
    assert (few.frames[-1] - many.frames[-1]).abs().max() < 0.02
