import struct
import sys
import zlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from camvig_core import CamViGError
from camvig_core.io.photo import default_size, oriented, read_photo, to_tensor, video_size

ORANGE = (204, 102, 51)


def saved(image, file, **options):
    image.save(file, **options)
    return file


@pytest.mark.parametrize(
    ("mode", "name"),
    [("RGB", "a.jpg"), ("RGBA", "a.webp"), ("CMYK", "a.jpg"), ("P", "a.gif"), ("RGB", "a.tif")],
)
def test_colour_modes_give_the_same_colour(tmp_path, mode, name):
    photo = read_photo(saved(Image.new("RGB", (7, 5), ORANGE).convert(mode), tmp_path / name))
    assert photo.shape == (5, 7, 3)
    assert torch.allclose(photo, torch.tensor(ORANGE) / 255, atol=0.02)


def test_lab_is_converted():
    profiles = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.new("RGB", (2, 2), ORANGE), *profiles, outputMode="LAB")
    assert torch.allclose(to_tensor(lab), torch.tensor(ORANGE) / 255, atol=0.02)


@pytest.mark.parametrize(
    ("value", "name"),
    [(np.uint8(102), "a.png"), (np.uint16(26214), "a.png"), (np.float32(0.4), "a.tif")],
)
def test_greys_of_any_bit_depth(tmp_path, value, name):
    photo = read_photo(saved(Image.fromarray(np.full((1, 1), value)), tmp_path / name))
    assert torch.allclose(photo, torch.full((1, 1, 3), 0.4))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_lies_over_white(tmp_path, mode):
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 255))
    image.putpixel((1, 0), (0, 0, 0, 0))
    photo = read_photo(saved(image.convert(mode), tmp_path / "a.png"))
    assert photo.tolist() == to_tensor(image.convert(mode)).tolist() == [[[0, 0, 0], [1, 1, 1]]]


def test_exif_turns_the_photo_upright(tmp_path):
    image = Image.new("L", (16, 8))
    image.paste(255, (0, 0, 8, 8))
    exif = Image.Exif()
    exif[0x0112] = 6
    file = saved(image, tmp_path / "a.jpg", exif=exif)
    for photo in read_photo(file), to_tensor(Image.open(file)):
        assert photo.shape[:2] == (16, 8)
        assert photo[:8].min() > 0.9 and photo[8:].max() < 0.1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("mode", "name"), [("RGBA", "a.tif"), ("L", "a.tif"), ("RGB", "a.png")])
def test_every_orientation_is_applied_once(tmp_path, orientation, mode, name):
    stored = torch.arange(0, 240, 20, dtype=torch.uint8).view(3, 4)
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(Image.fromarray(stored.numpy()).convert(mode), tmp_path / name, exif=exif)
    with Image.open(file) as image:
        for photo in read_photo(file), to_tensor(image), to_tensor(image):
            assert torch.allclose(photo[..., 0], oriented(stored, orientation) / 255, atol=1e-6)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_and_no_more(tmp_path, progressive):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    whole = saved(noise, tmp_path / "whole.jpg", progressive=progressive)
    (cut := tmp_path / "cut.jpg").write_bytes(whole.read_bytes()[:-2])
    assert read_photo(cut).equal(read_photo(whole))
    assert to_tensor(Image.open(cut)).equal(read_photo(whole))
    for missing in 20, 300, 1500:
        cut.write_bytes(whole.read_bytes()[:-missing])
        with pytest.raises(CamViGError, match="Cannot read the photo"):
            read_photo(cut)


def test_heic_is_read_and_pillow_left_as_it_was(shared_data, tmp_path, monkeypatch):
    heic = shared_data / "faults" / "photo.heic"
    assert (read_photo(heic) - read_photo(heic.with_suffix(".png"))).abs().mean() < 0.03
    assert ".heic" not in Image.registered_extensions()
    (tmp_path / "cut.heic").write_bytes(heic.read_bytes()[:1500])
    with pytest.raises(CamViGError, match="Cannot read the photo"):
        read_photo(tmp_path / "cut.heic")
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(CamViGError, match="pip install pi_heif"):
        read_photo(heic)


def test_colour_profile_is_applied_and_a_broken_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for profile, colour in (swapped, ORANGE[::-1]), (b"junk", ORANGE):
        file = saved(Image.new("RGB", (1, 1), ORANGE), tmp_path / "a.png", icc_profile=profile)
        assert torch.allclose(read_photo(file), torch.tensor(colour) / 255, atol=0.02)


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_oversized_photo_is_refused_from_its_header(tmp_path, side):
    file = saved(Image.new("L", (1, 1)), tmp_path / "a.png")
    data = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    file.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(CamViGError, match="150 megapixels"):
        read_photo(file)


def test_unreadable_files_name_the_cause(tmp_path):
    whole = saved(Image.effect_noise((64, 64), 50), tmp_path / "whole.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[:900])
    (tmp_path / "text.jpg").write_text("hello")
    for name, cause in ("gone.jpg", "No such"), ("cut.jpg", "truncated"), ("text.jpg", "format"):
        with pytest.raises(CamViGError, match=f"{name}.*{cause}"):
            read_photo(tmp_path / name)


@pytest.mark.parametrize(
    "photo",
    [
        torch.zeros(3, 8, 8),
        torch.zeros(1, 8, 8, 3),
        torch.zeros(0, 8, 3),
        torch.full((8, 8, 3), 255.0),
        torch.full((8, 8, 3), torch.nan),
        "photo.jpg",
    ],
)
def test_other_conventions_are_refused(photo):
    with pytest.raises(CamViGError):
        to_tensor(photo)


@pytest.mark.parametrize(
    ("size", "expected"),
    [
        ((1280, 720), (1280, 720)),
        ((8688, 5792), (1280, 852)),
        ((641, 361), (640, 360)),
        ((1, 1), (2, 2)),
        ((30_000, 10), (1280, 2)),
    ],
)
def test_default_size(size, expected):
    assert default_size(*size) == expected


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_default_size_is_even_and_keeps_the_shape(width, height):
    w, h = default_size(width, height)
    assert w % 2 == h % 2 == 0 and max(w, h) <= 1280
    assert abs(w * height - h * width) <= 2 * (width + height)


def test_a_side_left_out_follows_the_photo():
    assert video_size(600, 400, width=1921) == (1921, 1280)
    assert video_size(600, 400, height=100) == (150, 100)
    assert video_size(600, 400, 33, 77) == (33, 77)


@pytest.mark.parametrize("alpha", [False, True])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_compact_photo_stands_for_the_same_pixels(channels, alpha):
    photo = torch.randint(256, (4, 5, channels), dtype=torch.uint8)
    compact = to_tensor(photo, alpha, compact=True)
    assert (compact.dtype == torch.uint8) == ((channels, alpha) in ((3, False), (4, True)))
    assert torch.equal(to_tensor(compact, alpha), to_tensor(photo, alpha))
