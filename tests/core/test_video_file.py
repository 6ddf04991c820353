import errno
import subprocess
import sys
from contextlib import contextmanager

import av
import numpy as np
import pytest
import torch
from PIL import Image

from camvig_core import CamViGError, video_file
from camvig_core.video_file import check_output, write_video, write_videos
from camvig_core.video_reading import read_video

NAMES = ["out.mp4", "out.mov", "OUT.WEBP", "out.gif", "frames"]


def bars(count=4, height=32, width=48):
    """Saturated colours, which show a wrong matrix, with a black bar that moves."""
    frames = torch.zeros(count, height, width, 3)
    frames[:, :, : width // 2] = torch.tensor([0.9, 0.1, 0.1])
    frames[:, :, width // 2 :] = torch.tensor([0.1, 0.8, 0.2])
    for index, frame in enumerate(frames):
        frame[: 4 * (index + 1)] = 0
    return frames


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(4, 32, 48), (3, 33, 47), (1, 1, 1)])
def test_round_trip_keeps_size_length_and_colour(tmp_path, name, shape):
    frames = bars(*shape)
    write_video(tmp_path / "new" / name, frames)
    back = read_video(tmp_path / "new" / name)
    assert back.shape == frames.shape
    assert (back - frames).abs().mean() < 0.025
    assert (back - frames)[:, -1, [0, -1]].abs().max() < 0.03


def test_mp4_is_tagged_and_timed(tmp_path):
    write_video(tmp_path / "a: 100%d.mp4", bars(), fps=30000 / 1001)
    with av.open(str(tmp_path / "a: 100%d.mp4")) as container:
        stream = container.streams.video[0]
        codec = stream.codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace) == ("h264", "yuv420p", 1)
        assert float(stream.average_rate) == pytest.approx(29.97, abs=0.001)


def test_a_video_whose_tags_are_not_utf8_reads_as_usual(tmp_path):
    write_videos([file := tmp_path / "a.mp4"], bars()[:, None], photo_fov=50)
    clean, stored = read_video(file), file.read_bytes()
    assert b"CamViG" in stored
    file.write_bytes(stored.replace(b"CamViG", "Caméra".encode("latin-1")))
    assert torch.equal(read_video(file), clean)


@pytest.mark.parametrize(("channels", "profile"), [(3, "HQ"), (4, "4444")])
def test_mov_is_prores(tmp_path, channels, profile):
    write_video(tmp_path / "a.mov", torch.full((2, 32, 48, channels), 0.5))
    with av.open(str(tmp_path / "a.mov")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.profile, codec.colorspace) == ("prores", profile, 1)


@pytest.mark.parametrize("name", ["a.mov", "a.webp", "frames"])
def test_alpha_survives(tmp_path, name):
    alpha = torch.linspace(0, 1, 48).expand(4, 32, 48)
    write_video(tmp_path / name, torch.cat([bars(), alpha[..., None]], 3))
    if name == "a.mov":
        with av.open(str(tmp_path / name)) as container:
            back = next(container.decode()).to_ndarray(format="rgba")
    else:
        back = np.array(Image.open(next((tmp_path / name).glob("*0.png"), tmp_path / name)))
    assert abs(back[..., 3] / 255 - alpha[0].numpy()).max() < 0.01
    assert abs(back[-1, [4, -1], :3] / 255 - bars()[0, -1, [4, -1]].numpy()).max() < 0.03


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_alpha_is_refused_where_it_would_be_lost(tmp_path, name):
    with pytest.raises(CamViGError, match="cannot hold"):
        write_video(tmp_path / name, torch.rand(2, 8, 8, 4))


@pytest.mark.parametrize("name", NAMES)
def test_a_grey_video_may_start_black(tmp_path, name):
    greys = torch.linspace(0, 1, 4)[:, None, None].expand(4, 16, 16)
    write_video(tmp_path / name, greys)
    assert (read_video(tmp_path / name) - greys[..., None]).abs().max() < 0.02


def test_no_video_of_a_pass_appears_unless_all_are_whole(tmp_path, monkeypatch):
    @contextmanager
    def failing_at_the_end(file, *rest):
        with encoding(file, *rest) as write:
            yield write
        if file.suffix == ".mp4":
            raise OSError(errno.ENOSPC, "No room")

    files, encoding = [tmp_path / name for name in NAMES], video_file._encoding
    moments = [[frame] * len(files) for frame in bars()]
    with monkeypatch.context() as patch, pytest.raises(CamViGError, match=r"out\.mp4: No room"):
        patch.setattr(video_file, "_encoding", failing_at_the_end)
        write_videos(files, moments)
    assert not contents(tmp_path)
    write_videos(files, iter(moments))
    assert [len(read_video(file)) for file in files] == [4] * len(files)


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
def test_animations_loop_at_the_asked_rate(tmp_path, name):
    write_video(tmp_path / name, bars(), fps=10)
    with Image.open(tmp_path / name) as image:
        image.load()
        assert (image.info["loop"], image.info["duration"], image.n_frames) == (0, 100, 4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("exists", [False, True])
def test_interruption_leaves_everything_as_it_was(tmp_path, name, exists):
    def interrupted():
        yield from 1 - bars()
        raise KeyboardInterrupt

    if exists:
        write_video(tmp_path / name, bars())
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / name, interrupted())
    assert contents(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="limits the file size with setrlimit")
def test_running_out_of_room_is_a_refusal_that_spoils_nothing(tmp_path):
    for name in NAMES:
        write_video(tmp_path / name, bars())
    before = contents(tmp_path)
    script = f"""
import resource, torch
from camvig_core import CamViGError
from camvig_core.video_file import write_video
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for name in {NAMES}:
    try:
        write_video(name, torch.rand(4, 64, 64, 3))
    except CamViGError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path, capture_output=True)
    assert run.stdout.decode().splitlines() == [f"Cannot write {n}: File too large." for n in NAMES]
    assert contents(tmp_path) == before


def test_a_shorter_run_leaves_no_stale_frames(tmp_path):
    write_video(tmp_path / "frames", bars(4))
    write_video(tmp_path / "frames", bars(2))
    assert len(read_video(tmp_path / "frames")) == 2


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "holiday.png").write_text("precious")
    with pytest.raises(CamViGError, match="holds other files"):
        write_video(tmp_path, bars())
    assert (tmp_path / "holiday.png").read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "size", "fps", "cause"),
    [
        ("a.avi", (8, 8), 24, "name an .mp4"),
        ("a.mp4", (8, 8), float("nan"), "frame rate"),
        ("a.gif", (8, 8), 60, "0.1 to 50"),
        ("a.webp", (20_000, 8), 24, "at most 16383"),
    ],
)
def test_refusals_need_no_frames(tmp_path, name, size, fps, cause):
    with pytest.raises(CamViGError, match=cause):
        check_output(tmp_path / name, size, fps)


def test_folders_are_read_in_numeric_order(tmp_path):
    for number in 10, 2, 1:
        Image.new("L", (40, 20), number).save(tmp_path / f"Shot{number}.PNG")
    (tmp_path / "._Shot1.PNG").write_text("macOS")
    frames = read_video(tmp_path)
    assert frames.shape == (3, 20, 40, 3)
    assert (frames[:, 0, 0, 0] * 255).round().tolist() == [1, 2, 10]


def test_phone_rotation_is_applied(tmp_path):
    write_video(tmp_path / "a.mp4", bars())
    data = (tmp_path / "a.mp4").read_bytes()
    matrix = data.index(b"tkhd") + 44
    clockwise = bytes.fromhex("00000000 00010000 00000000 ffff0000 00000000")
    (tmp_path / "a.mp4").write_bytes(data[:matrix] + clockwise + data[matrix + 20 :])
    assert (read_video(tmp_path / "a.mp4") - bars().rot90(-1, (1, 2))).abs().mean() < 0.025


def test_unreadable_videos_are_refused(tmp_path):
    (tmp_path / "text.mp4").write_text("hello")
    (tmp_path / "empty").mkdir()
    for name in "text.mp4", "empty", "gone.mp4", "gone.webp":
        with pytest.raises(CamViGError, match=name):
            read_video(tmp_path / name)


def test_a_small_thing_keeps_its_colour_in_a_gif(tmp_path, texture):
    frame = texture(200, 300) * torch.tensor([0.6, 0.7, 1.0])
    frame[100:106, 150:160] = torch.tensor([0.95, 0.05, 0.1])
    write_video(tmp_path / "a.gif", [frame, frame.roll(9, 1)])
    red = read_video(tmp_path / "a.gif")[1, 100:106, 159:169].mean((0, 1))
    assert red.tolist() == pytest.approx([0.95, 0.05, 0.1], abs=0.05)


def test_the_caller_may_reuse_one_tensor_for_every_frame(tmp_path):
    picture, levels = torch.zeros(256, 256, 3, dtype=torch.uint8), range(0, 240, 10)
    write_video(tmp_path / "out", (picture.fill_(level) for level in levels))
    found = [np.array(Image.open(file)) for file in sorted((tmp_path / "out").iterdir())]
    assert [np.unique(each).tolist() for each in found] == [[level] for level in levels]


@pytest.mark.parametrize("failing", [1, 30])
def test_an_error_on_the_encoders_thread_is_raised_and_leaves_no_file(
    tmp_path, monkeypatch, failing
):
    as_frame, calls = video_file._as_frame, []

    def fail_once(picture):
        calls.append(1)
        if len(calls) == failing:
            raise OSError(28, "No space left on device")
        return as_frame(picture)

    monkeypatch.setattr(video_file, "_as_frame", fail_once)
    with pytest.raises(CamViGError, match=r"Cannot write .*out\.mp4: No space"):
        write_video(tmp_path / "out.mp4", torch.zeros(30, 32, 32, 3))
    assert not list(tmp_path.iterdir())
