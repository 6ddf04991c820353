import io
import tracemalloc
import zipfile

import cv2
import numpy as np
import OpenEXR
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from camvig_core import CamViGError, CamViGPipeline
from camvig_core.cli import main
from camvig_core.depth_file import read_depth
from camvig_core.io.photo import oriented

WHOLE = np.array([[0, 300, 65535, 7, 8], [1, 2, 3, 1653, 2842]], np.uint16)
METRES = np.array([[0.25, 4.5, 1e10, 7, 8], [1, 2, np.inf, 1.653, 2.842]], np.float32)


def write_exr(file, **channels):
    OpenEXR.File({"type": OpenEXR.scanlineimage}, channels).write(str(file))
    return file


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("values", "name"),
    [(WHOLE, "a.png"), (WHOLE, "é.tif"), (METRES, "a.tiff"), (METRES.astype(float), "a.tif")],
)
def test_pictures_keep_every_bit(tmp_path, values, name, channels):
    file = tmp_path / name
    uncompressed = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if "tif" in name else []
    cv2.imencode(file.suffix, np.dstack([values] * channels), uncompressed)[1].tofile(file)
    assert read_depth(file).tolist() == values.tolist()


@pytest.mark.parametrize("orientation", [3, 6, 7])
@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_a_maps_own_exif_is_applied(tmp_path, orientation, mode, name):
    stored, exif = torch.arange(30, dtype=torch.uint8).view(5, 6), Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored.numpy()).convert(mode).save(tmp_path / name, exif=exif)
    assert read_depth(tmp_path / name).tolist() == oriented(stored, orientation).tolist()


def test_arrays_and_exr_give_the_one_that_is_depth(tmp_path):
    other = np.ones_like(METRES)
    np.save(tmp_path / "a.npy", METRES[None])
    np.savez(tmp_path / "b.npz", METRES)
    np.savez_compressed(tmp_path / "c.npz", focallength_px=500, depth=METRES)
    write_exr(tmp_path / "d.exr", Y=METRES)
    write_exr(tmp_path / "e.exr", R=METRES, G=METRES, B=METRES, A=other)
    write_exr(tmp_path / "f.exr", R=other, G=other, B=other, Z=METRES)
    write_exr(tmp_path / "g.exr", **{"View.Depth.Z": METRES, "View.Normal.Z": other})
    write_exr(tmp_path / "h.exr", R=METRES, G=0 * other)
    write_exr(tmp_path / "i.exr", **{f"View.Depth.{channel}": METRES for channel in "RGB"})
    write_exr(tmp_path / "j.exr", R=other, **{"WorldDepth.R": METRES, "WorldDepth.G": 0 * other})
    assert [read_depth(file).tolist() for file in tmp_path.iterdir()] == [METRES.tolist()] * 10


def test_depth_in_the_red_channel_survives_jpeg(tmp_path):
    pixels = np.zeros((32, 48, 3), np.uint8)
    pixels[..., 0] = np.linspace(20, 250, 48)
    Image.fromarray(pixels).save(tmp_path / "d.jpg")
    assert abs(read_depth(tmp_path / "d.jpg").numpy() - pixels[..., 0]).max() < 10


def test_false_colour_pickles_and_unnamed_arrays_are_refused(tmp_path):
    Image.new("RGB", (4, 4), (204, 102, 51)).save(tmp_path / "d.png")
    np.save(tmp_path / "d.npy", np.array([{}]))
    np.savez(tmp_path / "d.npz", left=METRES, right=METRES)
    causes = {"png": "in colour", "npy": "Cannot read", "npz": "left, right", "exr": "No such"}
    for suffix, cause in causes.items():
        with pytest.raises(CamViGError, match=cause):
            read_depth(tmp_path / f"d.{suffix}")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy", ".npz", ".exr"])
@given(share=st.floats(0, 0.9))
def test_a_file_cut_short_is_refused(tmp_path_factory, suffix, share):
    file = tmp_path_factory.mktemp("cut") / f"d{suffix}"
    noise = np.random.default_rng(0).integers(0, 65535, (16, 16), np.uint16)
    if suffix == ".exr":
        write_exr(file, Z=noise.astype(np.float32))
    elif suffix in (".npy", ".npz"):
        (np.save if suffix == ".npy" else np.savez_compressed)(file, noise)
    else:
        cv2.imwrite(str(file), np.dstack([noise] * 3))
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(CamViGError, match="depth map"):
        read_depth(file)


def test_the_command_turns_a_map_with_its_photo_and_asks_which_end_is_near(
    tmp_path, photo, pipeline, monkeypatch, capsys
):
    monkeypatch.setattr(CamViGPipeline, "from_pretrained", lambda *_, **__: pipeline)
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = Image.fromarray((photo[::4, ::4].rot90() * 255).byte().numpy())
    sideways.save(tmp_path / "photo.jpg", exif=exif)
    np.save(tmp_path / "d.npy", torch.linspace(1, 0, 20)[:, None].repeat(1, 30).rot90().numpy())
    command = ["generate", str(tmp_path / "photo.jpg"), "--move", "left", "--frames", "2"]
    command += ["-o", str(tmp_path / "out.mp4")]
    depth = ["--depth", str(tmp_path / "d.npy")]
    assert main([*command, *depth]) == 2 and "near" in capsys.readouterr().err
    assert main([*command, *depth, "--near", "dark"]) == 0
    assert main([*command, "--near", "dark"]) == 2
    assert main([*command, *depth, "--near", "dark", "--metric-depth"]) == 2


def test_depth_in_the_red_channel_alone_is_read(tmp_path):
    zeros = np.zeros_like(METRES)
    exr = write_exr(tmp_path / "a.exr", R=METRES, G=zeros, B=zeros, A=zeros + 1)
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([0 * WHOLE, 0 * WHOLE, WHOLE]))
    assert read_depth(exr).tolist() == METRES.tolist()
    assert read_depth(tmp_path / "a.png").tolist() == WHOLE.tolist()


def test_a_phones_portrait_gives_its_embedded_map_and_never_its_brightness(shared_data):
    depth = read_depth(shared_data / "faults" / "heic_depth" / "portrait.heic")
    assert depth[[60, 120, 120], [20, 80, 180]].tolist() == [0, 255, 126]
    with pytest.raises(CamViGError, match="holds no depth map"):
        read_depth(shared_data / "faults" / "photo.heic")


@pytest.mark.parametrize("suffix", [".npy", ".npz"])
@pytest.mark.parametrize(
    ("shape", "cause"), [((50, 200, 200), "shape is"), ((20_000, 20_000), "megapixels")]
)
def test_an_array_of_the_wrong_shape_is_refused_from_its_header(tmp_path, suffix, shape, cause):
    header, file = {"descr": "<f4", "fortran_order": False, "shape": shape}, tmp_path / f"d{suffix}"
    np.lib.format.write_array_header_1_0(start := io.BytesIO(), header)
    data = start.getvalue() + bytes(8_000_000)
    if suffix == ".npy":
        file.write_bytes(data)
    else:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("depth.npy", data)
    tracemalloc.start()
    with pytest.raises(CamViGError, match=cause):
        read_depth(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


def test_a_jpeg_portraits_brightness_is_not_taken_for_its_depth(tmp_path):
    photo, depth = Image.new("RGB", (8, 8), "grey"), Image.new("L", (4, 4))
    photo.save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[depth])
    with pytest.raises(CamViGError, match="is a photo"):
        read_depth(tmp_path / "a.jpg")
