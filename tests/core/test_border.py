import io

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from camvig_core.image.border import Border, border_of
from camvig_core.io.photo import to_bytes


def as_jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return torch.from_numpy(np.array(Image.open(file)))


@pytest.fixture
def picture(texture):
    return Image.fromarray(to_bytes(0.25 + 0.5 * texture(200, 300)))


@pytest.mark.parametrize(
    ("widths", "colour"),
    [
        ((0, 45, 0, 45), "black"),
        ((150, 0, 150, 0), "white"),
        ((12, 12, 12, 26), "bisque"),
        ((12, 12, 12, 60), "white"),
        ((0, 15, 0, 50), "black"),
        ((1, 1, 1, 1), "black"),
        ((0, 0, 0, 2), "black"),
    ],
)
def test_bars_frames_and_lines_are_found(picture, widths, colour):
    found = border_of(as_jpeg(ImageOps.expand(picture, widths, colour)))
    for width, wanted in zip(vars(found).values(), widths, strict=True):
        assert wanted <= width <= wanted + 2 * bool(wanted)


def test_a_bar_that_the_picture_fades_into_is_as_wide_as_the_other(picture):
    picture.paste("black", (0, 180, 300, 200))
    picture.paste("black", (0, 150, 200, 200))
    found = border_of(as_jpeg(ImageOps.expand(picture, (0, 40), "black")))
    assert found == Border(0, 41, 0, 41)


@pytest.mark.parametrize("colour", ["white", "black", "skyblue"])
@pytest.mark.parametrize(
    ("shape", "box"),
    [
        ("ellipse", (10, 10, 290, 190)),  # a product that nearly fills the photo
        ("rectangle", (60, 20, 240, 180)),  # a box
        ("rectangle", (0, 60, 300, 200)),  # the sea under a clear sky
        ("rectangle", (130, 0, 170, 200)),  # a pole
    ],
)
def test_a_plain_backdrop_is_no_border(picture, colour, shape, box):
    getattr(ImageDraw.Draw(mask := Image.new("L", picture.size)), shape)(box, 255)
    backdrop = Image.new("RGB", picture.size, colour)
    assert not border_of(as_jpeg(Image.composite(picture, backdrop, mask)))


def test_a_border_laid_back_over_the_mirrored_photo_gives_the_photo(picture):
    photo = torch.from_numpy(np.array(ImageOps.expand(picture, (0, 20), "black")))
    border = border_of(photo)
    scenery, (pixels, mask) = (
        border.mirrored_over(photo),
        border.drawn(photo, (240, 300)),
    )
    assert scenery.min() > 50 and torch.equal(pixels.where(mask[..., None] > 0, scenery), photo)
    narrow = border.drawn(photo, (480, 100))[1]
    assert narrow[:42].all() and narrow[-42:].all() and not narrow[42:-42].any()
