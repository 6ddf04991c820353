"""HDR files are made here from an sRGB picture, by the forward formulas of ITU-R BT.2100."""

import av
import numpy as np
import pytest
import torch
from PIL import Image, PngImagePlugin

from camvig_core.image.hdr import HLG, PQ, srgb_from_hdr
from camvig_core.io.photo import read_photo, to_tensor
from camvig_core.video_reading import read_video

COLOURS = [[0.8, 0.15, 0.05], [0.2, 0.7, 0.3], [0.25, 0.35, 0.85], [0.5, 0.5, 0.5]]
SDR = np.kron(np.reshape(COLOURS, (2, 2, 3)), np.ones((16, 16, 1)))
BT2020_FROM_BT709 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]


def signal_of(nits, transfer):
    if transfer == PQ:
        power = (nits / 10_000) ** (2610 / 16384)
        return ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
    scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene < 1 / 12, np.sqrt(3 * scene), bright)


def hdr_twin(transfer):
    return signal_of(
        203 * ((SDR + 0.055) / 1.055) ** 2.4 @ np.transpose(BT2020_FROM_BT709), transfer
    )


def assert_is_the_sdr_picture(pixels):
    assert pixels[8::16, 8::16].reshape(4, 3).numpy() == pytest.approx(np.array(COLOURS), abs=0.03)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_an_hdr_video_has_the_colours_of_its_sdr_twin(tmp_path, transfer):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 24, width=32, height=32, pix_fmt="yuv420p10le")
        codec = stream.codec_context
        codec.colorspace, codec.color_primaries, codec.color_trc = 9, 9, transfer
        red, _, blue = (rgb := hdr_twin(transfer)).transpose(2, 0, 1)
        luma = rgb @ [0.2627, 0.6780, 0.0593]
        chroma = [(blue - luma) / 1.8814, (red - luma) / 1.4746]
        planes = [64 + 876 * luma, *(512 + 896 * each[::2, ::2] for each in chroma)]
        frame = av.VideoFrame(32, 32, "yuv420p10le")
        for plane, values in zip(frame.planes, planes, strict=True):
            rows = np.zeros((plane.height, plane.line_size // 2), np.uint16)
            rows[:, : plane.width] = values.round()
            plane.update(rows)
        container.mux(stream.encode(frame) + stream.encode(None))
    assert_is_the_sdr_picture(read_video(tmp_path / "a.mkv")[0])


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_an_hdr_photo_has_them_too_each_time_that_it_is_used(tmp_path, transfer):
    tags = PngImagePlugin.PngInfo()
    tags.add(b"cICP", bytes([9, transfer, 0, 1]))
    codes = (255 * hdr_twin(transfer)).round().astype(np.uint8)
    Image.fromarray(codes).save(tmp_path / "a.png", pnginfo=tags)
    assert_is_the_sdr_picture(read_photo(tmp_path / "a.png"))
    with Image.open(tmp_path / "a.png") as image:
        assert_is_the_sdr_picture(first := to_tensor(image))
        assert torch.equal(to_tensor(image), first)


def test_an_hdr_avif_matches_its_sdr_twin(shared_data):
    folder = shared_data / "faults" / "hdr_photo"
    difference = read_photo(folder / "photo.avif") - read_photo(folder / "expected_sdr.jpg")
    assert difference.abs().mean() < 0.02


def test_highlights_rise_to_white_and_keep_their_hue():
    nits = np.geomspace(1, 4000, 50)[None, :, None] * [1, 0.5, 0.25]
    pixels = srgb_from_hdr((65535 * signal_of(nits, PQ)).round().astype(np.uint16), PQ, 1)[0]
    assert (np.diff(pixels.astype(int), axis=0) >= -1).all()
    assert pixels[-1].tolist() == pytest.approx([255, 188, 137], abs=1)
